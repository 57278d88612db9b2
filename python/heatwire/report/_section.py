"""The parts of a report: sections and their pictures."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from io import BytesIO
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from heatwire._utils.columns import Column, Selection
from heatwire._utils.resolution import DEFAULT_DPI
from heatwire.diffusion._ranking_results import EdgeRanking
from heatwire.graph import Graph
from heatwire.plot._brain import Space, brain_edges, brain_nodes
from heatwire.plot._coordinates import has_coordinates
from heatwire.plot._diffusion import top_edges, top_nodes
from heatwire.plot._inputs import EdgeScore


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure in a report.

    Attributes
    ----------
    name : str
        The name of the figure's file, without a suffix.
    figure : matplotlib.figure.Figure
        The figure.
    caption : str
        The text below the figure.
    dpi : float, optional
        The resolution of the image in pixels per inch. The default is 150.
    """

    name: str
    figure: Figure
    caption: str
    dpi: float | None = None

    @cached_property
    def png(self) -> bytes:
        """The content of a PNG file. It is cached, because the page and the file both use it."""
        # savefig draws twice in order to fit the bounding box. One draw suffices unless some
        # artist extends beyond the figure.
        self.figure.dpi = self._get_dpi()
        image = BytesIO()
        with _ignore_missing_glyphs():
            canvas = FigureCanvasAgg(self.figure)
            canvas.print_png(image)  # type: ignore[no-untyped-call]
            corners = self.figure.get_tightbbox().get_points()
        if self.figure.bbox_inches.count_contains(corners) == len(corners):
            return image.getvalue()
        return self._encode_with_tight_bbox("png")

    def encode(self, file_format: str) -> bytes:
        """Return the content of an image file of the figure.

        Parameters
        ----------
        file_format : {"png", "svg", "pdf"}
            The format of the file.

        Returns
        -------
        bytes
            The content of the file.
        """
        if file_format == "png":
            return self.png
        return self._encode_with_tight_bbox(file_format)

    def _get_dpi(self) -> float:
        return self.dpi or DEFAULT_DPI

    def _encode_with_tight_bbox(self, file_format: str) -> bytes:
        image = BytesIO()
        with _ignore_missing_glyphs():
            self.figure.savefig(image, format=file_format, dpi=self._get_dpi(), bbox_inches="tight")
        return image.getvalue()


@contextmanager
def _ignore_missing_glyphs() -> Iterator[None]:
    """Suppress the warning for each character that the font lacks, which is drawn as a box."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@dataclass(eq=False)
class Section:
    """One result in a report.

    Attributes
    ----------
    title : str
        The heading of the section.
    summary : list of str
        The findings, one paragraph each. The section opens with them.
    notes : sequence of str
        What was done to the input, and what was excluded from it.
    methods : str
        A methods paragraph that can be pasted into a paper.
    tables : dict
        Each table as a mapping of columns by name, by its title. The report shows the first rows.
    pictures : list of Picture
        The figures, in the order in which they appear.
    citations : list of str
        The keys of the works that `methods` cites, such as ``"hammond2013"``. The report lists
        those works under "References".
    """

    title: str
    summary: list[str]
    notes: Sequence[str] = ()
    methods: str = ""
    tables: dict[str, Mapping[str, Column | Selection]] = field(default_factory=dict, repr=False)
    pictures: list[Picture] = field(default_factory=list, repr=False)
    citations: list[str] = field(default_factory=list, repr=False)

    def add_figure(self, name: str, axes: Axes | Sequence[Axes], caption: str) -> None:
        """Add the figure that a plot function drew.

        Parameters
        ----------
        name : str
            The name of the figure's file, without a suffix.
        axes : Axes or sequence of Axes
            The return value of the plot function.
        caption : str
            The text below the figure.
        """
        first_axes = axes if isinstance(axes, Axes) else axes[0]
        figure = first_axes.get_figure(root=True)
        assert isinstance(figure, Figure)
        self.pictures.append(Picture(name, figure, caption))

    def add_value_figures(
        self,
        stem: str,
        kind: Literal["edges", "nodes"],
        caption: str,
        source: Graph | EdgeRanking,
        space: Space,
        *,
        values: ArrayLike | None = None,
        by: EdgeScore = "edp",
        label: str | None = None,
        name: str | None = None,
    ) -> None:
        """Add a bar chart of the highest values, after a brain view if there are coordinates.

        Parameters
        ----------
        stem : str
            The start of the file names, which are ``STEM-brain-NAME`` and ``STEM-NAME``.
        kind : {"edges", "nodes"}
            Whether the values belong to edges or to nodes.
        caption : str
            The text below both figures.
        source : Graph or EdgeRanking
            The graph of `values`, or a ranking whose score `by` is drawn.
        space : {"auto", "mni", "native"}
            The space of the node coordinates. Only MNI coordinates are drawn on the glass brain.
        values : array-like, optional
            A value for each node, or a matrix of values for the edges.
        by : {"edp", "bottleneck", "distance", "adjusted"}
            The score to draw if `source` is a ranking.
        label : str, optional
            The axis label of the values.
        name : str, optional
            The end of the file names. The default is `kind`.
        """
        name = name or kind
        graph = source if isinstance(source, Graph) else source.graph
        if has_coordinates(graph):
            draw_brain = brain_edges if kind == "edges" else brain_nodes
            self.add_figure(
                f"{stem}-brain-{name}",
                draw_brain(source, values, by=by, label=label, space=space),
                f"{caption} Letters mark the nodes with the very highest values.",
            )
        draw_bars = top_edges if kind == "edges" else top_nodes
        self.add_figure(f"{stem}-{name}", draw_bars(source, values, by=by, label=label), caption)


def format_table_title(file_name: str) -> str:
    """Return the title of a table, such as "Group test" for ``group_test.tsv``."""
    return file_name.removesuffix(".tsv").replace("_", " ").capitalize()
