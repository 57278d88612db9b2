"""Cohort studies: embedding, group tests, identification, and many machines.

The scikit-learn transformers are in `heatwire.cohort.transformers`, which needs an extra.
"""

import importlib
from types import ModuleType

from heatwire.cohort._deviations import Deviations, deviations
from heatwire.cohort._embedding import Embedding, classical_scaling
from heatwire.cohort._identification import Identification, identify
from heatwire.cohort._multiscale import multiscale_test
from heatwire.cohort._multiscale_result import MultiscaleTest
from heatwire.cohort._permanova import GroupTest, permanova
from heatwire.cohort._reference import ReferenceDistances
from heatwire.cohort._study import compare_cohort
from heatwire.cohort._study_result import CohortStudy
from heatwire.cohort._tiles import tiled_distances

__all__ = [
    "CohortStudy",
    "Deviations",
    "Embedding",
    "GroupTest",
    "Identification",
    "MultiscaleTest",
    "ReferenceDistances",
    "classical_scaling",
    "compare_cohort",
    "deviations",
    "identify",
    "multiscale_test",
    "permanova",
    "tiled_distances",
]


def __getattr__(name: str) -> ModuleType:
    """Import `transformers` on first use, because it needs scikit-learn."""
    if name != "transformers":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
