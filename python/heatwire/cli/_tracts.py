"""The --tract flags of `heatwire lesion`: finding, reading and describing the tracts' files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.memory import check_memory
from heatwire._utils.notes import Note, NoteKind, make_exclusion_note
from heatwire._utils.types import BoolArray, FloatArray
from heatwire.cli._help import SectionedCommand
from heatwire.cli._options import CommandFunction
from heatwire.diffusion import LesionRanking
from heatwire.diffusion._lesion_inputs import Tract, convert_to_tract
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.io import read_edge_values
from heatwire.io._discovery import find_files, make_distinct_names


class TractScale(NamedTuple):
    """The values that stand for an intact edge and for a lost one in a tract's file."""

    intact: int
    lost: int


TRACT_VALUES = {
    "removed": TractScale(intact=0, lost=1),
    "spared": TractScale(intact=1, lost=0),
    "percent-removed": TractScale(intact=0, lost=100),
    "percent-spared": TractScale(intact=100, lost=0),
}
# The options of the connectomes that also apply to tracts. The others could change the fractions.
SHARED_READ_OPTIONS = ("labels", "label_column", "decimal", "encoding")
# The options of `read_edge_values` that have a flag --tract-NAME.
TRACT_READ_OPTIONS = ("weight", "missing", "symmetrize", "repeated", "layout")
TRACT_READ_OPTION_PATTERN = re.compile(f"`(?=({'|'.join(TRACT_READ_OPTIONS)})=)")
MAX_DESCRIBED_TRACTS = 10  # for more, the extent of each is recorded, and their range is printed

TRACT_FLAGS = [
    click.option(
        "--tract",
        type=click.Path(path_type=Path),
        multiple=True,
        help="Weaken the edges by the values in this matrix or edge list. For several tracts, "
        "repeat the option, or give a directory or a pattern in double quotes.",
    ),
    click.option(
        "--tract-values",
        type=click.Choice(list(TRACT_VALUES)),
        help="State whether --tract holds the fraction or the percentage of each edge that is "
        "removed or spared. For a mask, give removed.",
    ),
    click.option(
        "--tract-zeros",
        type=click.Choice(["lost", "intact"]),
        help="State what an ambiguous 0 means among spared values.",
    ),
    click.option("--tract-weight", metavar="NAME", help="Read this variable or column of --tract."),
    click.option("--tract-missing", type=click.Choice(["zero"]), help="Read NaN in --tract as 0."),
    click.option(
        "--tract-symmetrize",
        type=click.Choice(["mean", "max", "min"]),
        help="Combine the two directions of an asymmetric --tract.",
    ),
    click.option(
        "--tract-repeated",
        type=click.Choice(["sum"]),
        help="Add up an edge that --tract lists more than once.",
    ),
    click.option(
        "--tract-layout",
        type=click.Choice(["matrix", "labelled", "edges"]),
        help="Read an ambiguous --tract as a plain matrix, a matrix with labels, or an edge list.",
    ),
]


@dataclass(frozen=True)
class TractOptions:
    """The paths in --tract, and the value of each flag --tract-NAME."""

    paths: Sequence[Path]
    values: str | None
    zeros: str | None
    weight: str | None
    missing: str | None
    symmetrize: str | None
    repeated: str | None
    layout: str | None


def add_tract_options(command: CommandFunction) -> CommandFunction:
    """Add the flags for tracts, and pass them as `tract_options`."""

    @wraps(command)
    def run_with_tracts(*, tract: tuple[Path, ...], **parameters: Any) -> None:
        names = [field.name for field in fields(TractOptions) if field.name != "paths"]
        values = {name: parameters.pop(f"tract_{name}") for name in names}
        for name, value in values.items():
            if value and not tract:
                raise click.UsageError(
                    f"--tract-{name} describes --tract. Name a file with that flag."
                )
        command(tract_options=TractOptions(tract, **values), **parameters)

    for add_flag in reversed(TRACT_FLAGS):
        add_flag(run_with_tracts)
    return run_with_tracts


class TractCommand(SectionedCommand):
    """A command that rejects a pattern after --tract which the shell has expanded.

    The flag would take the first file, and the others would be read as connectomes.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Check the argument after each value of --tract, and then parse as usual."""
        for flag, path, following in zip(args, args[1:], args[2:], strict=False):
            if flag == "--tract" and not following.startswith("-"):
                raise click.UsageError(
                    f"{following} follows --tract {path}, so it could be a tract or a connectome. "
                    "Give --tract a directory or a pattern in double quotes, and name the "
                    "connectomes before it.",
                    ctx,
                )
        return super().parse_args(ctx, args)


def find_tract_files(
    options: TractOptions, other_inputs: Sequence[Path]
) -> tuple[list[Path], list[Note]]:
    """Return the files that --tract names, and notes on those of a directory that are skipped."""
    if not options.paths:
        return [], []
    files, skipped = find_files(options.paths)
    paths = list(dict.fromkeys(path for path, _ in files))
    resolved_inputs = {os.path.realpath(path) for path in other_inputs}
    shared_paths = [path for path in paths if os.path.realpath(path) in resolved_inputs]
    if shared_paths:
        raise InputError(
            f"{format_list(shared_paths, 3)} would be read both as a tract and as another input. "
            "Keep the tracts in their own directory, or select each kind with a quoted pattern."
        )
    notes = [
        make_exclusion_note(f"{', '.join(map(str, skipped_paths))} ({reason})")
        for reason, skipped_paths in skipped.items()
    ]
    return paths, notes


def read_tracts(
    paths: list[Path], options: TractOptions, graphs: Sequence[Graph], cleaning: Mapping[str, Any]
) -> dict[str, Tract]:
    """Read the fractions that edges lose to each tract, by name."""
    assert options.values is not None
    scale = TRACT_VALUES[options.values]
    read_options = {name: cleaning[name] for name in SHARED_READ_OPTIONS if name in cleaning}
    read_options |= {name: getattr(options, name) for name in TRACT_READ_OPTIONS}
    is_edge = np.logical_or.reduce([graph.weights > 0 for graph in graphs])

    tracts = {}
    for index, (name, path) in enumerate(zip(make_distinct_names(paths), paths, strict=True)):
        try:
            values = read_edge_values(path, graphs[0], unlisted=scale.intact, **read_options)
        except InputError as error:
            # A remedy must name the tract's flag, not that of the connectomes.
            raise InputError(TRACT_READ_OPTION_PATTERN.sub("`tract_", str(error))) from error
        is_in_range = (values >= 0) & (values <= max(scale))
        if not is_in_range.all():
            raise InputError(
                f"{path} holds {values[~is_in_range].max():g}, but --tract-values {options.values} "
                f"means values from 0 to {max(scale)}. Check the file and --tract-values."
            )
        if options.zeros == "intact":
            values[values == 0] = scale.intact
        elif scale.lost == 0 and not options.zeros:
            _check_spared_zeros(path, values, is_edge)
        tract = convert_to_tract((values - scale.intact) / (scale.lost - scale.intact) * is_edge)
        if index == 0:  # fail early, on the assumption that the rest are as large
            tract_bytes = tract.edges.nbytes + tract.fractions.nbytes
            check_memory(tract_bytes * len(paths), f"Reading {len(paths):,} tracts")
        tracts[name] = tract
    return tracts


def _check_spared_zeros(path: Path, values: FloatArray, is_edge: BoolArray) -> None:
    """Reject a file of spared values in which 0 could stand for a pair that its atlas lacks."""
    edge_count = int(np.count_nonzero(np.triu(is_edge & (values == 0))))
    absent_pair_values = values[np.triu(~is_edge, 1)]
    # A file that spares every pair without an edge does not write 0 for absent pairs.
    spares_absent_pairs = absent_pair_values.size and absent_pair_values.all()
    if edge_count and not spares_absent_pairs:
        raise InputError(
            f"{path} has 0 spared for {format_count(edge_count, 'edge')} of the connectome. Some "
            "toolkits also write 0 for pairs that their atlas does not link. Give the toolkit's "
            "percentage disconnected with --tract-values percent-removed, or say what 0 means "
            "with --tract-zeros lost or --tract-zeros intact."
        )


def describe_tracts(ranking: LesionRanking) -> list[Note]:
    """Return notes on how much of the weight each tract of `ranking` removes."""
    cohort_weights = sum(graph.weights for graph in ranking.graphs)
    are_many = len(ranking.removed) > MAX_DESCRIBED_TRACTS
    notes = []
    shares = []
    for row, tract in enumerate(ranking.removed):
        assert isinstance(tract, Tract)
        weights = np.asarray(ranking.graphs[row].weights if ranking.per_subject else cohort_weights)
        lost_weights = tract.compute_lost_weights(weights)
        share = lost_weights.sum() / (weights.sum() / 2 or 1)
        shares.append(share)
        edges = format_count(int(np.count_nonzero(lost_weights)), "edge")
        text = f"{ranking.names['lesion'][row]} removes {share:.1%} of the weight, from {edges}"
        notes.append(Note(text, NoteKind.DETAIL if are_many else NoteKind.PROCESSING))
    if are_many:
        notes.append(
            Note(f"The tracts remove {min(shares):.1%} to {max(shares):.1%} of the weight")
        )
    return notes
