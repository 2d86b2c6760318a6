"""The entrants of a benchmark: gmtool's own methods, and other programs by a command template."""

import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import gmtool
from gmtool.errors import InputError, UsageError, quoted, require_one_of, suggestion
from gmtool.inference.methods import METHODS
from gmtool.inference.problem import Task

FIELDS = ("model", "evidence", "query", "result", "task", "seed", "seconds", "megabytes")
_FIELD = re.compile(r"\{([a-z]+)\}")
_OWN = "from gmtool.cli import competition_main; competition_main()"
_OWN_OPTIONS = r"( --(ibound|cutset|iterations|samples)[ =]\d+)*"


def _names_a_file(word: str) -> bool:
    return bool(re.search("[./]", word)) and os.path.exists(word) and Path(word).is_file()


class Solver(NamedTuple):
    name: str
    words: tuple[str, ...]  # the template, or gmtool-uai's options
    version: str
    tasks: tuple[Task, ...] = tuple(Task)
    is_own: bool = False

    @classmethod
    def of_method(cls, text: str) -> "Solver":
        """``text`` is a method's name, and perhaps settings for it: ``wmb --ibound 10``."""
        name, *settings = text.split() or [""]
        require_one_of(METHODS, name, "method")
        if not re.fullmatch(_OWN_OPTIONS, "".join(f" {word}" for word in settings)):
            raise UsageError("a method may be followed by --ibound, --cutset, --iterations or --samples and a number")
        words = ("--method", name, *settings)
        return cls(" ".join(words[1:]), words, f"gmtool {gmtool.__version__}", METHODS[name].tasks, is_own=True)

    @classmethod
    def of_template(cls, name: str, template: str) -> "Solver":
        """Split the template as a shell would, but expand nothing, so that no file's name can become a command."""
        try:
            words = shlex.split(template)
        except ValueError as error:
            raise UsageError(f"the command of the solver {quoted(name)} cannot be split: {error}") from None
        if not name or not words:
            raise UsageError("a solver is given as NAME=COMMAND, such as 'mine=./solve {model} {evidence} {result}'")
        if wrong := next((field for field in _FIELD.findall(template) if field not in FIELDS), None):
            raise UsageError(f"a command has no field {quoted(wrong)}{suggestion(wrong, FIELDS)}")
        # It runs in a scratch directory, from which relative paths would lead nowhere.
        words = [str(Path(word).absolute()) if _names_a_file(word) else word for word in words]
        digest = hashlib.sha256()
        files = [Path(word) for word in (shutil.which(words[0]) or "", *words[1:]) if _names_a_file(word)]
        try:
            for file in files:
                digest.update(file.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the file: {error.strerror}", file=error.filename) from None
        return cls(name, tuple(words), f"sha256 {digest.hexdigest()[:16]}" if files else "unknown")

    def command(self, fields: Mapping[str, str]) -> list[str]:
        if self.is_own:
            return [sys.executable, "-P", "-c", _OWN, *self.words, "--seed", fields["seed"], fields["task"]]
        return [_FIELD.sub(lambda match: fields[match[1]], word) for word in self.words]
