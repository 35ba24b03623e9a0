"""Exceptions for invalid input, and helpers for their messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

type KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a setting."""


class InputError(ValueError):
    """Invalid user input. The message names the value and the fix."""


class PluginError(InputError):
    """A plugin failed to load, raised, or returned an invalid evidence."""


class ConfigError(InputError):
    """An invalid setting at `path`."""

    path: KeyPath = ()


@contextmanager
def locate_errors(*path: str | int) -> Iterator[None]:
    """Attribute any `InputError` in the block to the setting at `path`."""
    try:
        yield
    except InputError as error:
        located = ConfigError(error)
        located.path = path
        raise located from None


def suggest_name(name: object, valid_names: Iterable[object]) -> str:
    """Return a sentence with the closest valid name, or else a list of the first few."""
    texts = [str(item) for item in valid_names]
    by_casefold = {text.casefold(): text for text in texts}
    if matches := get_close_matches(str(name).casefold(), by_casefold, n=1):
        return f"Did you mean {by_casefold[matches[0]]!r}?"
    return f"Choose from {format_names(texts)}."


def format_names(names: Iterable[object], max_count: int = 12) -> str:
    """Quote and join `names`, truncated after `max_count`."""
    texts = [repr(str(name)) for name in names]
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    """Format `count` with `noun`, which takes a regular plural."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
