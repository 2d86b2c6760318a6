"""Everything that gmtool raises or warns of. Each error carries the command's exit status."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager


class GmtoolError(Exception):
    """A failure that the user can act on. It prints as ``file:line: cause``."""

    exit_status = 1

    def __init__(self, cause: str, *, line: int | None = None, file: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line, self.file = cause, line, file

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        if self.file is None and place:
            place = f"line {place}"
        return f"{place}: {self.cause}" if place else self.cause


class InputError(GmtoolError):
    """A file, a model or a name is wrong."""


class ImpossibleEvidence(InputError):
    """No assignment agrees with the evidence, so there is no posterior."""

    def __init__(self, cause: str = "the evidence has probability zero") -> None:
        super().__init__(cause)


class UsageError(GmtoolError):
    """The options do not go together."""

    exit_status = 2


class NoAnswer(GmtoolError):
    """The time or the memory ran out before there was any answer."""

    exit_status = 3


class GmtoolWarning(UserWarning):
    """The input was usable, but the user should know what was made of it."""


def warn(message: str) -> None:
    warnings.warn(message, GmtoolWarning, stacklevel=2)


@contextmanager
def blaming(file: str | None) -> Iterator[None]:
    """Name ``file`` in any error that names no file yet."""
    try:
        yield
    except GmtoolError as error:
        error.file = error.file or file
        raise


def require_one_of(choices: Collection[str], given: str, what: str) -> None:
    if given not in choices:
        raise UsageError(f"there is no {what} {quoted(str(given))}{suggestion(str(given), map(str, choices))}")


def require_share(value: float | None, option: str) -> None:
    if value is not None and not 0 <= value <= 1:
        raise UsageError(f"{option} must lie between 0 and 1, not {value:g}")


def quoted(text: str, longest: int = 60) -> str:
    """Return a user's text as it should stand in a message: in quotes, escaped, and not too long."""
    return repr(text if len(text) <= longest else text[:longest] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    shown = list(names)
    return ", ".join(map(quoted, shown[:most])) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest known names, or else the first few."""
    from difflib import get_close_matches

    names = list(known)
    folded = {name.casefold(): name for name in names}
    nearest = [folded[match] for match in get_close_matches(wrong.casefold()[:100], folded)]
    if nearest:
        return f"; did you mean {' or '.join(map(quoted, nearest))}?"
    return f"; choose from {listed(names)}" if names else ""
