"""Imports point one way, and only the command line prints."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASE = {"errors", "limits", "arrays"}
CORE = BASE | {"model", "graph", "stream", "inference"}
MAY_IMPORT = {
    "model": BASE,
    "stream": BASE,
    "formats": BASE | {"model"},
    "graph": BASE | {"model"},
    "inference": CORE,
    "drawing": CORE,
    "credal": CORE,
    "decision": CORE | {"drawing"},
    "learning": CORE,
    "hybrid": CORE | {"learning"},
    "temporal": CORE | {"learning", "hybrid", "drawing"},
    "batch": CORE | {"formats"},
}
SOURCES = [*ROOT.glob("formats/*.py"), *ROOT.glob("gmtool/*/**/*.py")]


def package_of(path):
    return next(part for part in path.relative_to(ROOT).parts if part != "gmtool")


def imported_modules(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"gmtool.{alias.name}" for alias in node.names) if node.module == "gmtool" else [node.module]


@pytest.mark.parametrize("package", sorted({package_of(path) for path in SOURCES} - {"cli"}))
def test_a_package_imports_only_what_lies_below_it(package):
    for path in (path for path in SOURCES if package_of(path) == package):
        tree = ast.parse(path.read_text())
        own = [module.split(".")[1:] for module in imported_modules(tree) if module.startswith("gmtool.")]
        allowed = MAY_IMPORT.get(package, {*BASE, *MAY_IMPORT}) | {package}
        assert {parts[0] for parts in own} <= allowed, path
        assert not any(parts[0] == "formats" and parts[1:] for parts in own), f"{path} reaches into gmtool.formats"
        assert not any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(tree)), path
