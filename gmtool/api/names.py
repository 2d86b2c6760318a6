"""Names as people type them: one or several, with commas, and in any letter case."""

from collections.abc import Collection, Iterable

Names = str | Iterable[str] | None  # one name, names with commas between them, or several of either


def each_of(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(map(str, given or ()))


def as_known(text: str, known: Collection[str]) -> str:
    """Return the one known name that differs only in letter case or outer blanks, or else the text itself."""
    if text in known or text.strip() in known:
        return text if text in known else text.strip()
    folded = text.strip().casefold()
    alike = [name for name in known if name.casefold() == folded]
    return alike[0] if len(alike) == 1 else text


def split_names(given: Names, known: Collection[str]) -> list[str]:
    """Return the distinct names. A text that is itself a known name is not split at its commas."""
    parts = ([text] if as_known(text, known) in known else map(str.strip, text.split(",")) for text in each_of(given))
    return list(dict.fromkeys(as_known(name, known) for part in parts for name in part))
