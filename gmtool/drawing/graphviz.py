"""DOT to an image, through Graphviz's ``dot`` program."""

import subprocess

from gmtool.errors import InputError, NoAnswer

IMAGE_FORMATS = ("svg", "png", "pdf")
_DOTS_PER_INCH = 144


def rendered(dot: str, format: str, seconds: float | None) -> bytes:
    command = ["dot", f"-T{format}", *[f"-Gdpi={_DOTS_PER_INCH}"] * (format == "png")]
    try:
        done = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=seconds, check=False)
    except FileNotFoundError:
        raise InputError(f"drawing {format} needs Graphviz's program 'dot'; install it, or write a .dot file") from None
    except subprocess.TimeoutExpired:
        raise NoAnswer("the time limit ran out while Graphviz was drawing") from None
    if done.returncode:
        raise InputError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()[:300]}")
    return done.stdout
