"""The protocol that every result follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from heatwire._utils.columns import Columns
from heatwire._utils.types import PathLike

if TYPE_CHECKING:
    import pandas as pd

PREVIEW_ROW_COUNT = 10  # of the table that a notebook shows


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """A result with a main table, a summary and notes.

    Attributes
    ----------
    notes : tuple of str
        What was done to the input, what was left out, and any limit on the conclusions.
    """

    notes: tuple[str, ...] = field(default=(), kw_only=True, repr=False, compare=False)

    @abstractmethod
    def columns(self) -> Columns:
        """Return the main table as a dict of columns by name."""

    @abstractmethod
    def summary(self) -> str:
        """Return the findings as a few lines of text."""

    def to_frame(self) -> "pd.DataFrame":
        """Return the main table as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        first_line = str(self).partition("\n")[0]
        return f"<{type(self).__name__}: {first_line}>"

    def _repr_html_(self) -> str:
        """Return the summary, the notes and the top of the main table, for a notebook."""
        from html import escape

        import pandas as pd

        text = "\n".join([self.summary(), *(f"Note: {note}" for note in self.notes)])
        columns = self.columns()
        preview = {name: column[:PREVIEW_ROW_COUNT] for name, column in columns.items()}
        row_count = max(map(len, columns.values()), default=0)
        if row_count > PREVIEW_ROW_COUNT:
            text += f"\nThe table shows the first {PREVIEW_ROW_COUNT} of {row_count:,} rows."
        # Jupyter would otherwise typeset a pair of dollar signs in a label as mathematics.
        table = pd.DataFrame(preview).to_html(index=False, classes="tex2jax_ignore mathjax_ignore")
        return f"<pre>{escape(text)}</pre>\n{table}"


class MultiTableResult(Result):
    """A result with several tables, which it can save as its command does."""

    _command: ClassVar[str]  # the command that writes the same tables

    @abstractmethod
    def tables(self) -> dict[str, Columns]:
        """Return each table as a dict of columns, by the name of its file."""

    @abstractmethod
    def _get_settings(self) -> dict[str, object]:
        """Return the settings to put in the record."""

    def _get_record_notes(self) -> tuple[str, ...]:
        """Return the notes to put in the record. A subclass may add some on its tables."""
        return self.notes

    def save(
        self, folder: PathLike, *, inputs: Iterable[PathLike] = (), overwrite: bool = False
    ) -> None:
        """Write the tables and their record, ``heatwire.json``.

        Parameters
        ----------
        folder : path
            The output directory. It is created if it does not exist.
        inputs : iterable of paths
            The input files. The record lists them, and they are never replaced.
        overwrite : bool
            Whether to replace or remove conflicting files, except for `inputs`. By default, only
            unchanged files of an earlier run are, and any other conflict raises `InputError`.
        """
        from heatwire.io._output import OutputWriter

        contents = {Path(folder, name): table for name, table in self.tables().items()}
        input_paths = list(map(Path, inputs))
        writer = OutputWriter(self._command, input_paths, Path(folder), overwrite=overwrite)
        writer.save(contents, self._get_settings(), self._get_record_notes())
