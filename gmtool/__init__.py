"""Probabilistic graphical models: ``read`` a model, then call the function of a command, such as ``infer``.

Each name is imported on first use, so that a command loads only what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gmtool.api.convert import convert as convert
    from gmtool.api.draw import draw as draw
    from gmtool.api.dsep import dsep as dsep
    from gmtool.api.infer import infer as infer
    from gmtool.api.info import info as info
    from gmtool.api.sample import sample as sample
    from gmtool.errors import (
        GmtoolError as GmtoolError,
        ImpossibleEvidence as ImpossibleEvidence,
        InputError as InputError,
        NoAnswer as NoAnswer,
        UsageError as UsageError,
    )
    from gmtool.formats import read as read, write as write
    from gmtool.model.network import Network as Network

_HOMES = {
    "GmtoolError": "errors",
    "ImpossibleEvidence": "errors",
    "InputError": "errors",
    "Network": "model.network",
    "NoAnswer": "errors",
    "UsageError": "errors",
    "bench": "api.bench",
    "convert": "api.convert",
    "decide": "api.decide",
    "draw": "api.draw",
    "dsep": "api.dsep",
    "info": "api.info",
    "sample": "api.sample",
    "credal_bounds": "api.credal_bounds",
    "infer": "api.infer",
    "learn": "api.learn",
    "predict": "api.predict",
    "solve_mdp": "api.solve_mdp",
    "read": "formats",
    "write": "formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gmtool' has no attribute {name!r}")
    return getattr(import_module(f"gmtool.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
