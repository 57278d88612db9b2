"""The options that state the model of a group test."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.validation import check_choice, check_count
from heatwire.cohort._variables import CovariatesLike, LabelsLike, TableLike, is_series, is_table
from heatwire.errors import InputError
from heatwire.graph._labels import format_label

# At this count the standard error of p = 0.001 is 0.0001. Time and memory grow with the count.
MAX_PERMUTATIONS = 100_000

NamesLike = str | Iterable[str]
CodesLike = str | float | Iterable[str | float]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The model options of `permanova` and `multiscale_test`, which document them.

    `baseline` is the label that comes first in each categorical variable that has it.
    """

    groups: LabelsLike | None = None
    predictor: LabelsLike | None = None
    covariates: CovariatesLike | None = None
    blocks: LabelsLike | None = None
    subjects: LabelsLike | None = None
    formula: str | None = None
    term: str | None = None
    data: TableLike | None = None
    categorical: NamesLike = ()
    continuous: NamesLike = ()
    missing_codes: CodesLike = ()
    drop_incomplete: bool = False
    decimal: str | None = None
    permutations: int = 999
    seed: int = 0
    baseline: str | None = None

    def __post_init__(self) -> None:
        check_count("permutations", self.permutations)
        if self.permutations > MAX_PERMUTATIONS:
            raise InputError(
                f"`permutations=` takes at most {MAX_PERMUTATIONS:,}, not {self.permutations:,}."
            )
        check_count("seed", self.seed, 0)
        check_choice("decimal", self.decimal, (".", ","))
        if self.data is not None and not is_table(self.data):
            raise InputError(
                f"`data=` takes a frame or columns by name, not a {type(self.data).__name__}."
            )
        if self.formula is None and self.term is not None:
            raise InputError(f"`term=` is {self.term!r}, but there is no `formula=`. Give both.")
        for option in ("groups", "predictor", "covariates", "blocks"):
            if self.formula is not None and getattr(self, option) is not None:
                raise InputError(
                    f"`formula=` states the whole model, so it excludes `{option}=`. Add that "
                    "variable to the formula instead."
                )

    def list_column_names(self) -> list[str]:
        """Return the names of the columns of `data`."""
        return [] if self.data is None else list(map(format_label, self.data))

    def get_column(self, name: str, option: str) -> LabelsLike:
        """Return the column `name` of `data`. `option` is the one that names it."""
        if self.data is None:
            raise InputError(
                f"`{option}=` names the column {name!r}, but there is no table. Give one value "
                "for each graph, or a table in `data=`."
            )
        for key in self.data:
            if format_label(key) == format_label(name):
                return self.data[key]
        raise InputError(
            f"`{option}=` names the column {name!r}, which the table does not have. Its columns "
            f"are {format_list(self.list_column_names(), 30)}."
        )

    def split_covariates(self) -> dict[str, object]:
        """Return each covariate by its name, or else by its number from 1."""
        covariates = self.covariates
        if covariates is None:
            return {}
        if is_series(covariates):
            return {format_label(covariates.name or 1): covariates}
        if is_table(covariates):
            columns: dict[str, object] = {format_label(key): covariates[key] for key in covariates}
            maps_graph_names = bool(columns) and all(map(np.isscalar, columns.values()))
            return {"1": covariates} if maps_graph_names else columns

        cells = np.array(covariates, dtype=object)
        if cells.shape == (0,):
            return {}
        if self.data is not None and cells.ndim <= 1:
            names = [cell for cell in cells.flat if isinstance(cell, str)]
            are_distinct_names = len(set(names)) == cells.size
            if are_distinct_names:
                return {name: self.get_column(name, "covariates") for name in names}
        is_ragged = any(np.ndim(cell) for cell in cells.flat[:1])
        if cells.ndim not in (1, 2) or is_ragged:
            raise InputError(
                "`covariates=` takes a frame, columns by name, a row for each graph, or the names "
                "of columns of `data=`."
            )
        return {str(number): column for number, column in enumerate(np.atleast_2d(cells.T), 1)}


def convert_to_labels(values: CodesLike | None) -> list[str]:
    """Convert an option that takes one value or several to a list of labels."""
    if values is None:
        return []
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [format_label(values)]
    return list(map(format_label, values))
