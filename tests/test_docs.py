"""The docs' examples run, and print what the docs say.

In a ``console`` block each line that starts with ``$`` is run, in a copy of the sample models. The lines under it,
if any, must be its output, where ``...`` stands for anything and times are ignored. ``python`` blocks are run too.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import click
import pytest
from commands import GMTOOL

from gmtool.cli.group import COMMANDS, group

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def shell(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "sample_models", tmp_path / "sample_models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(GMTOOL).parent}{os.pathsep}{os.environ['PATH']}")

    def run(line):
        if re.search(r"draw .*\.(svg|png|pdf)", line) and not shutil.which("dot"):
            return None
        done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        return done.stdout

    return run


def untimed(text):
    return re.sub(r'[\d.]+ m?s\)|"seconds": [\d.e-]+', "TIME", text).strip()


@pytest.mark.compiled
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, shell):
    text, names = page.read_text(), {}
    for language, block in re.findall(r"^```(console|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, names)
            continue
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            line, _, expected = example.partition("\n")
            if (output := shell(line)) is not None and expected.strip():
                pattern = ".*".join(map(re.escape, untimed(expected).split("...")))
                assert re.fullmatch(pattern, untimed(output), re.DOTALL), f"{line}\n{output}"
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.compiled
@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help_for_each_option_and_examples_that_run(name, shell):
    command = group.get_command(click.Context(group), name)
    examples = re.findall(r"^\s+(gmtool .*)$", command.help, re.MULTILINE)
    assert examples
    assert all(option.help for option in command.params if isinstance(option, click.Option))
    for line in examples:
        shell(line)
