"""Running the installed command as a user does."""

import json
import subprocess
import sys
from pathlib import Path

GMTOOL = str(Path(sys.executable).with_name("gmtool"))


def run(*arguments, **options):
    return subprocess.run([GMTOOL, *map(str, arguments)], capture_output=True, text=True, timeout=60, **options)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def ask(*arguments):
    done = run(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return strict_json(done.stdout)


def refusal(*arguments, status=1):
    """Return the message of a command that must fail cleanly."""
    done = run(*arguments)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr
