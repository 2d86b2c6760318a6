"""Probabilistic graphical models: ``read`` a model, then call the function of a command, such as ``infer``.

Each name is imported on first use, so that a command loads only what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gmtool.api.belief import belief as belief
    from gmtool.api.bench import bench as bench
    from gmtool.api.convert import convert as convert
    from gmtool.api.credal_bounds import credal_bounds as credal_bounds
    from gmtool.api.decide import decide as decide
    from gmtool.api.draw import draw as draw
    from gmtool.api.dsep import dsep as dsep
    from gmtool.api.infer import infer as infer, infer_cases as infer_cases
    from gmtool.api.info import info as info
    from gmtool.api.learn import learn as learn
    from gmtool.api.predict import predict as predict
    from gmtool.api.sample import sample as sample
    from gmtool.api.sensitivity import posterior_sensitivity as posterior_sensitivity
    from gmtool.api.solve_mdp import solve_mdp as solve_mdp
    from gmtool.api.track import track as track
    from gmtool.errors import (
        GmtoolError as GmtoolError,
        GmtoolWarning as GmtoolWarning,
        ImpossibleEvidence as ImpossibleEvidence,
        InputError as InputError,
        NoAnswer as NoAnswer,
        UsageError as UsageError,
    )
    from gmtool.formats import read as read, write as write
    from gmtool.model.belief import BeliefFunctions as BeliefFunctions
    from gmtool.model.data import Data as Data
    from gmtool.model.graph import Graph as Graph
    from gmtool.model.network import Network as Network

_HOMES = {
    "BeliefFunctions": "model.belief",
    "Data": "model.data",
    "GmtoolError": "errors",
    "GmtoolWarning": "errors",
    "Graph": "model.graph",
    "ImpossibleEvidence": "errors",
    "InputError": "errors",
    "Network": "model.network",
    "NoAnswer": "errors",
    "UsageError": "errors",
    "belief": "api.belief",
    "bench": "api.bench",
    "convert": "api.convert",
    "credal_bounds": "api.credal_bounds",
    "decide": "api.decide",
    "draw": "api.draw",
    "dsep": "api.dsep",
    "infer": "api.infer",
    "infer_cases": "api.infer",
    "info": "api.info",
    "learn": "api.learn",
    "posterior_sensitivity": "api.sensitivity",
    "predict": "api.predict",
    "read": "formats",
    "sample": "api.sample",
    "solve_mdp": "api.solve_mdp",
    "track": "api.track",
    "write": "formats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gmtool' has no attribute {name!r}")
    return getattr(import_module(f"gmtool.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
