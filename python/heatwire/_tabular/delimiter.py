"""Detection of the delimiter of a text table."""

import math
import re
from collections.abc import Sequence

from heatwire._tabular.cells import classify_cells, count_text
from heatwire._tabular.table import sample_body_rows

DELIMITERS = "\t;|,"  # in order of preference: the later ones occur more often within cells
SAMPLE_LENGTH = 400  # characters of each row that are examined, so that wide tables stay fast
ENCLOSED_TEXT = re.compile(r'"[^"]*"|\([^()]*\)|\[[^][]*\]|\{[^{}]*\}')
DECIMAL_COMMA_NUMBER = re.compile(r"(?<=[;|\t])[-\d.]+,\d+(?=[;|\teE]|$)")


def detect_delimiter(lines: Sequence[str]) -> str | None:
    """Return the delimiter of most rows, outside quotes and brackets; or None for whitespace."""
    if not lines:
        return None
    body_lines = [lines[row] for row in sample_body_rows(len(lines))]
    samples = [_mask_enclosed_text(line) for line in body_lines]
    masked_samples = [DECIMAL_COMMA_NUMBER.sub("0", sample) for sample in samples]
    row_counts = {
        # A single trailing tab is padding, not a delimiter.
        delimiter: sum(
            delimiter in sample.rstrip() or sample.count(delimiter) > 1 for sample in masked_samples
        )
        for delimiter in DELIMITERS
    }
    candidates = [delimiter for delimiter, count in row_counts.items() if 2 * count >= len(samples)]
    if not candidates:
        return None
    if all(",\t" in sample for sample in samples):
        return ","

    first_line = DECIMAL_COMMA_NUMBER.sub("0", _mask_enclosed_text(lines[0]))
    delimiter = max(candidates, key=lambda option: row_counts[option] + (option in first_line))
    return None if _is_whitespace_delimited(body_lines, samples, delimiter) else delimiter


def _mask_enclosed_text(line: str) -> str:
    """Return the start of `line`, with a letter in place of each quoted or bracketed span."""
    return ENCLOSED_TEXT.sub("q", line[:SAMPLE_LENGTH]).strip(" ")


def _is_whitespace_delimited(lines: list[str], samples: list[str], candidate: str) -> bool:
    """Return whether `candidate` is only a tab that pads columns, or a decimal comma."""
    if candidate in ";|":
        return False
    if candidate == "," and not all(" " in sample for sample in samples):
        return False
    is_padding = candidate == "\t" and len({line.count("\t") for line in lines}) > 1
    if not is_padding and not all(_is_better_split_by_spaces(row, candidate) for row in samples):
        return False
    return len({len(line.split()) for line in lines}) == 1


def _is_better_split_by_spaces(sample: str, candidate: str) -> bool:
    """Return whether splitting at whitespace leaves fewer text cells than `candidate` does."""
    # A row of numbers with decimal commas has at most one text cell, its label.
    max_text_count = 1 if candidate == "," else math.inf
    text_count = count_text(classify_cells(sample, None))
    if text_count > max_text_count:
        return False
    return text_count < count_text(classify_cells(sample, candidate))
