"""Compile every `*_kernel.py` with Cython. All other settings are in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

# Cython's memoryview support is compiled once, into this module, instead of into every kernel.
RUNTIME = "gmtool._cython_runtime"
DIRECTIVES = {
    "language_level": 3,
    "infer_types": True,
    "boundscheck": False,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
}
# Python's own -fwrapv keeps index arithmetic inside the loops, and a call that passes a memoryview copies 200 bytes.
FLAGS = ["-O3", "-g0", "-fno-wrapv", "-finline-limit=3000"]
JOBS = os.cpu_count() or 1


def kernel(path: Path) -> Extension:
    name = ".".join(path.with_suffix("").parts)
    installed_as = name if name.startswith("gmtool.") else f"gmtool.{name}"
    return Extension(installed_as, [str(path)], extra_compile_args=FLAGS)


if __name__ == "__main__":  # cythonize's worker processes import this file
    kernels = [kernel(path) for folder in ("gmtool", "formats") for path in sorted(Path(folder).rglob("*_kernel.py"))]
    runtime = Extension(RUNTIME, ["build/_cython_runtime.c"], extra_compile_args=["-O2", "-g0"])
    Path("build").mkdir(exist_ok=True)
    setup(
        packages=[*find_packages(include=["gmtool", "gmtool.*"]), "gmtool.formats"],
        ext_modules=cythonize(
            [runtime, *kernels],
            build_dir="build",
            nthreads=JOBS,
            compiler_directives=DIRECTIVES,
            shared_utility_qualified_name=RUNTIME,
        ),
        options={"build_ext": {"parallel": JOBS}},
    )
