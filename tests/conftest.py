import importlib.machinery
import importlib.util
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

ROOT = Path(__file__).parents[1]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck)
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=int(os.environ.get("EXAMPLES", 1000))
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


class _KernelsFromSource:
    @staticmethod
    def find_spec(name, path, target=None):
        if name.startswith("gmtool.") and name.endswith("_kernel"):
            return importlib.util.spec_from_file_location(name, Path(next(iter(path)), name.rpartition(".")[2] + ".py"))
        return None


def pytest_addoption(parser):
    parser.addoption("--uncompiled", action="store_true", help="run the kernels as Python, which checks every index")


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored
    config.addinivalue_line("markers", "compiled: too much work for uncompiled kernels")
    if config.getoption("uncompiled"):
        sys.meta_path.insert(0, _KernelsFromSource)
        # Random number generators wrap around on purpose, and -inf is the logarithm of zero.
        config.addinivalue_line("filterwarnings", "ignore:.*encountered in scalar:RuntimeWarning")


def pytest_runtest_setup(item):
    if item.config.getoption("uncompiled") and item.get_closest_marker("compiled"):
        pytest.skip("needs compiled kernels")


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a new file, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
