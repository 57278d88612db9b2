"""The level of significance, and the correction for multiple tests, that all analyses share."""

import numpy as np

from heatwire._utils.types import FloatArray

SIGNIFICANCE_LEVEL = 0.05  # what summaries and figures call significant


def correct_by_holm(p_values: FloatArray) -> FloatArray:
    """Adjust `p_values` by Holm's step-down method. NaN marks a test that was not run."""
    order = np.argsort(p_values)  # NaN sorts last
    multipliers = np.isfinite(p_values).sum() - np.arange(len(order))
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * multipliers).clip(max=1)
    return corrected
