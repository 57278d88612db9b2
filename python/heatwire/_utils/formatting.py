"""Format lists, counts and options for messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from heatwire.errors import InputError

# A longer item, such as a whole line of a misread file, is truncated to keep a message readable.
MAX_ITEM_LENGTH = 80
ELLIPSIS = "..."
OPTION_PATTERN = re.compile(r"`(?P<name>[a-z_]+)=(?P<value>[^`]*)`")


def format_list(items: Iterable[object], limit: int = 8) -> str:
    """Join the first `limit` items with commas, and say how many more there are."""
    texts = [str(item) for item in items]
    joined = ", ".join(map(_truncate_item, texts[:limit]))
    if len(texts) <= limit:
        return joined
    return f"{joined} and {len(texts) - limit:,} more"


def _truncate_item(text: str) -> str:
    if len(text) <= MAX_ITEM_LENGTH:
        return text
    return text[: MAX_ITEM_LENGTH - len(ELLIPSIS)] + ELLIPSIS


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, such as ``1 node`` or ``2,000 nodes``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def add_error_context(subject: object) -> Iterator[None]:
    """Prefix the message of any `InputError` with `subject`, the input that caused it."""
    try:
        yield
    except InputError as error:
        if not subject:
            raise
        raise InputError(f"{subject}: {error}") from error.__cause__


def convert_options_to_flags(message: str) -> str:
    """Rewrite the Python options in a message, such as `negative="zero"`, as flags."""
    return OPTION_PATTERN.sub(_format_flag, message)


def _format_flag(option: re.Match[str]) -> str:
    name = option["name"].replace("_", "-")
    value = option["value"].strip('"')
    if value == "False":
        return f"--no-{name}"
    if value in ("", "True"):
        return f"--{name}"
    return f"--{name} {value}"
