"""Helpers that read the contents of a figure or an HTML report."""

from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg

# Labels that HTML, mathtext or a legend would interpret unless they are escaped.
SPECIAL_LABELS = ["<b>=x$", "$x$", "_under", r"$\bad{$"]


def draw_figure(figure):
    """Run the layout of `figure`, and return it."""
    FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    return figure


def get_rendered_text(figure):
    """Return every text of `figure` as rendered. Mathtext would appear as single letters."""
    image = BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image, format="svg")
    root = ElementTree.fromstring(image.getvalue())
    return [element.text for element in root.findall(".//{*}text")]


def get_tick_labels(axis):
    draw_figure(axis.get_figure(root=True))
    return [label.get_text() for label in axis.get_ticklabels()]


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def contains_box(outer, inner):
    """Return whether both corners of the `inner` bounding box lie in the `outer` one."""
    return outer.count_contains(inner.get_points()) == 2


def has_overlap(texts):
    boxes = [text.get_window_extent().padded(-0.5) for text in texts if text.get_visible()]
    return any(first.overlaps(second) for first, second in combinations(boxes, 2))


class Page(HTMLParser):
    """The tags, texts, links and embedded images of an HTML file."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.texts = []
        self.links = []
        self.images = {}
        self.source = path.read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append(tag)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            self.images[attributes["alt"]] = b64decode(attributes["src"].partition(",")[2])

    def handle_data(self, data):
        self.texts.append(data.strip())

    def get_texts_after(self, text, count=1):
        """Return the first `count` nonempty texts that follow `text`."""
        start = self.texts.index(text) + 1
        return list(filter(None, self.texts[start:]))[:count]
