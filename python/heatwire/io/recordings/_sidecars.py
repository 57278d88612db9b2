"""Finding and parsing the sidecar files of a BIDS recording."""

import csv
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from heatwire._tabular.streams import strip_compression_suffix, wrap_parse_errors
from heatwire._utils.formatting import format_list
from heatwire._utils.missing import is_missing
from heatwire.errors import InputError
from heatwire.graph._labels import normalize_name
from heatwire.graph._matching import strip_zero_padding
from heatwire.io._discovery import sort_paths
from heatwire.io._records import is_result

DATA_TYPES = ("ieeg", "eeg", "meg", "nirs")


def iter_sidecars(recording_path: Path, suffix: str) -> Iterator[Path]:
    """Yield the sidecars with a `suffix` such as ``events.tsv`` that apply, nearest first.

    By the inheritance principle of BIDS, a sidecar applies if it is in the recording's directory
    or above it in the data set, and its name has no entity that the recording's name lacks.
    """
    stem = Path(strip_compression_suffix(recording_path)).stem
    has_bids_name = stem.startswith("sub-") or stem.rpartition("_")[2] in DATA_TYPES
    if not has_bids_name:
        yield from _find_named_sidecars(recording_path.parent, stem, suffix)
        return
    entities = set(map(strip_zero_padding, stem.split("_")))
    # Symbolic links stay unresolved: in a git-annex data set they lead away from the sidecars.
    for directory in Path(os.path.normpath(recording_path.absolute())).parents:
        is_root = os.path.lexists(directory / "dataset_description.json")
        yield from _find_directory_sidecars(directory, entities, suffix, is_root=is_root)
        is_bids_level = directory.name in DATA_TYPES or directory.name.startswith(("sub-", "ses-"))
        if is_root or not is_bids_level:
            return


def _find_named_sidecars(directory: Path, stem: str, suffix: str) -> list[Path]:
    """Find the sidecars of a recording without a BIDS name: only files that are named after it."""
    if suffix == "events.tsv":  # outside BIDS, its columns and its clock are unknown
        return []
    stems = [stem]
    shared_stem = stem.rpartition("_")[0]  # night_2.edf may use night_channels.tsv
    if shared_stem and suffix == "channels.tsv":
        stems.append(shared_stem)
    candidates = [directory / f"{name}_{suffix}" for name in stems]
    return [path for path in candidates if os.path.lexists(path)]


def _find_directory_sidecars(
    directory: Path, recording_entities: set[str], suffix: str, *, is_root: bool
) -> list[Path]:
    """Find the applicable sidecars in one directory, the most specific first."""
    path_by_entities: dict[frozenset[str], Path] = {}
    for path in sort_paths(directory.glob(f"*{suffix}")):
        has_suffix = path.name.endswith(f"_{suffix}") or (is_root and path.name == suffix)
        # Electrodes are given in one or more spaces, which a recording's name never states.
        entities = frozenset(
            strip_zero_padding(entity)
            for entity in path.name.split("_")[:-1]
            if not entity.startswith("space-")
        )
        if has_suffix and entities <= recording_entities and not is_result(path):
            path_by_entities.setdefault(entities, path)
    by_specificity = sorted(path_by_entities, key=len, reverse=True)
    # JSON sidecars are merged, but only one table is used, so it must be the most specific.
    is_ambiguous = any(not entities <= by_specificity[0] for entities in by_specificity)
    if suffix.endswith(".tsv") and is_ambiguous:
        names = format_list(path.name for path in path_by_entities.values())
        raise InputError(
            f"Several sidecar files apply here: {names}. BIDS allows one in each directory, so "
            "move the others."
        )
    return [path_by_entities[entities] for entities in by_specificity]


def check_link_target(path: Path) -> None:
    """Reject a dangling symbolic link, such as git-annex content that was never fetched."""
    if path.is_symlink() and not path.exists():
        raise InputError(
            "This is a symbolic link whose target is missing. Fetch it, as `datalad get` does."
        )


@dataclass(frozen=True)
class SidecarTable:
    """The cells of a TSV sidecar, by normalized column name."""

    columns: dict[str, list[str]]
    row_count: int

    def get_texts(self, column: str, *, valid_names: Collection[str] = ()) -> list[str]:
        """Return a column with "" for each missing value. An absent column is all missing."""
        cells = self.columns.get(column)
        if cells is None:
            return [""] * self.row_count
        return ["" if is_missing(cell, valid_names=valid_names) else cell for cell in cells]

    def parse_numbers(self, column: str) -> list[float]:
        """Return a column as finite numbers, with NaN for each missing value."""
        requirement = f"The column {column!r} must hold numbers or n/a"
        try:
            numbers = [float(text) if text else np.nan for text in self.get_texts(column)]
        except ValueError as error:
            raise InputError(f"{requirement}: {error}.") from error
        if np.isinf(numbers).any():
            raise InputError(f"{requirement}, but one value is infinite.")
        return numbers


def read_sidecar_table(path: Path, required_columns: Sequence[str]) -> SidecarTable:
    """Read a TSV sidecar, skipping blank rows and padding short ones."""
    check_link_target(path)
    # Only names and numbers are used, so a unit in another encoding may be replaced.
    with (
        wrap_parse_errors("TSV"),
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        rows = [[cell.strip() for cell in row] for row in csv.reader(file, delimiter="\t")]
    unterminated = [cell for row in rows for cell in row if "\t" in cell and "\n" in cell]
    if unterminated:
        raise InputError(f"The quote before {unterminated[0][:20]!r} runs over rows. Close it.")
    rows = [row for row in rows if any(row)]
    header = rows[0] if rows else []
    columns = {normalize_name(name): cells for name, *cells in zip_longest(*rows, fillvalue="")}
    for column in required_columns:
        if column not in columns:
            raise InputError(
                f"This sidecar file has no column {column!r} between tabs; it starts with "
                f"{format_list(header) or 'nothing'}. Fetch its content, correct it, or move it "
                "to read the recording without it."
            )
    return SidecarTable(columns, row_count=len(rows) - 1)
