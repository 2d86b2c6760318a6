"""Errors and warnings, which go to standard error."""

import json
import sys


def harmless(text: str) -> str:
    """Return a user's text with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def complain(message: str, *, as_json: bool = False) -> None:
    print(f"gmtool: {harmless(message)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"model": None, "error": message}))


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    complain(f"warning: {message}")
