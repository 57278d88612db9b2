"""The outline of the MNI brain, read from the data files of nilearn."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path as MplPath


class Schematic(NamedTuple):
    """The name of one of nilearn's drawings, and its affine map to MNI millimeters."""

    name: str
    scale: tuple[float, float]
    offset: tuple[float, float]


class Stroke(NamedTuple):
    """All curves of an outline that have the same color and line width."""

    path: MplPath
    color: str
    linewidth: float


SCHEMATIC_BY_VIEW = {
    "x": Schematic("side", scale=(0.38, 0.38), offset=(-108, -70)),
    "y": Schematic("back", scale=(0.39, 0.39), offset=(-73, -73)),
    "z": Schematic("top", scale=(0.36, 0.37), offset=(-71, -107)),
}
PATH_CODE_BY_POINT_COUNT = {2: MplPath.LINETO, 3: MplPath.CURVE3, 4: MplPath.CURVE4}


def draw_glass_brain(ax: Axes, view: str) -> None:
    """Draw the outline of `view` in place of the axis lines, if nilearn is installed."""
    strokes = load_glass_brain(view)
    for path, color, linewidth in strokes:
        patch = PathPatch(path, fill=False, color=color, lw=linewidth, alpha=0.35, zorder=0)
        ax.add_artist(patch).set_in_layout(False)
    ax.axison = not strokes


@cache
def load_glass_brain(view: str) -> list[Stroke]:
    """Load the outline seen along the axis `view`; an empty list without nilearn."""
    # Importing nilearn would take seconds and load pyplot, so only its directory is located.
    spec = find_spec("nilearn")
    if spec is None:
        return []
    schematic = SCHEMATIC_BY_VIEW[view]
    directory = Path(str(spec.origin)).parent / "plotting" / "glass_brain_files"
    json_path = directory / f"brain_schematics_{schematic.name}.json"
    if not json_path.exists():
        return []
    # One compound path for each style draws much faster than a patch for each curve.
    curves_by_style: dict[tuple[str, float], list[MplPath]] = {}
    for element in json.loads(json_path.read_text())["paths"]:
        style = (element["edgecolor"], element["linewidth"])
        for item in element["items"]:
            points = np.multiply(item["pts"], schematic.scale) + schematic.offset
            codes = [MplPath.MOVETO] + [PATH_CODE_BY_POINT_COUNT[len(points)]] * (len(points) - 1)
            curves_by_style.setdefault(style, []).append(MplPath(points, codes))
    return [
        Stroke(MplPath.make_compound_path(*curves), color, linewidth)
        for (color, linewidth), curves in curves_by_style.items()
    ]
