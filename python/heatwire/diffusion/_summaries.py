"""Sentences that the summaries of several diffusion results share."""

from collections.abc import Callable

import numpy as np

from heatwire._utils.types import FloatArray


def describe_maximum(score_name: str, scores: FloatArray, get_label: Callable[[int], str]) -> str:
    """Name the row with the highest of `scores`, ignoring NaN. `get_label` labels a row index."""
    if not (scores > 0).any():
        return f"No {score_name} is above 0."
    index = int(np.nanargmax(scores))
    return f"The highest {score_name} is {scores[index]:.6g}, for {get_label(index)}."
