"""The participants table: its columns as text, by row and by graph."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from heatwire._tabular.columns import read_columns
from heatwire._utils.formatting import format_list
from heatwire._utils.types import PathLike
from heatwire._utils.validation import is_instance
from heatwire.cohort._participant_ids import TABLE_NAME
from heatwire.cohort._variables import TableLike, is_blank
from heatwire.errors import InputError
from heatwire.graph._labels import format_label
from heatwire.graph._matching import match_ids

if TYPE_CHECKING:
    import pandas as pd

TextColumns = Mapping[str, list[str]]

ROW_NAMES_HEADING = "row_names"  # for the column that R and pandas write without a heading


def load_table(
    table: "PathLike | TableLike", *, worksheet: str | None = None, encoding: str | None = None
) -> TextColumns:
    """Convert a file, a data frame or a mapping of columns to columns of text."""
    if isinstance(table, str | os.PathLike):
        columns = read_columns(table, worksheet=worksheet, encoding=encoding)
        return {heading or ROW_NAMES_HEADING: cells for heading, cells in columns.items()}
    if worksheet is not None:
        raise InputError("`worksheet=` needs the path of an Excel workbook in `participants=`.")
    source: object = table
    if is_instance(table, "pandas", "DataFrame"):
        frame = cast("pd.DataFrame", table)
        has_ids = frame.index.name or frame.index.dtype.kind == "O"
        source = frame.reset_index(drop=not has_ids or frame.index.name in frame).to_dict("list")
    if not isinstance(source, Mapping) or len({len(cells) for cells in source.values()}) != 1:
        raise InputError("`participants=` takes a file, a data frame, or columns of equal length.")
    return {
        format_label(heading): ["" if cell is None else format_label(cell) for cell in cells]
        for heading, cells in source.items()
    }


def find_heading(columns: TextColumns, name: str, option: str) -> str:
    """Return the heading that equals `name`, or else differs from it only in letter case."""
    (index,) = match_ids([name], columns, TABLE_NAME, required=False, key=str.casefold)
    if index < 0:
        raise InputError(
            f"The participants table has no column {name!r}. "
            f"Give `{option}=` one of {format_list(columns, 30)}."
        )
    return list(columns)[index]


@dataclass(frozen=True, eq=False)
class GraphColumns(Mapping[str, list[str]]):
    """The columns of a table with one cell for each graph, which may match several rows.

    A column is built on demand, because those rows have to agree only in the columns that are used.
    """

    table: TextColumns
    names: Sequence[str]
    rows: Sequence[Sequence[int]]

    def __getitem__(self, heading: str) -> list[str]:
        cells = self.table[heading]
        values = []
        for name, rows in zip(self.names, self.rows, strict=True):
            filled_values = {cells[row] for row in rows if not is_blank(cells[row])}
            if len(filled_values) > 1:
                raise InputError(
                    f"{name} matches {len(rows)} rows of {TABLE_NAME}, which differ in {heading}: "
                    f"{format_list(sorted(filled_values))}. Keep one row, choose one with "
                    "`select=`, or put each scan's session in its name and in a column session_id."
                )
            values.append(min(filled_values, default=""))
        return values

    def __contains__(self, heading: object) -> bool:
        return heading in self.table

    def __iter__(self) -> Iterator[str]:
        return iter(self.table)

    def __len__(self) -> int:
        return len(self.table)
