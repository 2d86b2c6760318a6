"""The options of ``learn``, checked against each other."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from gmtool.api.names import Names
from gmtool.api.rows import Dialect, Rows
from gmtool.errors import UsageError, require_one_of
from gmtool.formats import PathLike
from gmtool.learning import limits
from gmtool.learning.independence import TESTS
from gmtool.learning.markov import OBJECTIVES
from gmtool.learning.numbers import BINNINGS
from gmtool.learning.scores import SCORES
from gmtool.learning.structure.methods import METHODS
from gmtool.model.base import Model

GivenGraph = Model | PathLike  # a graph, a network, the file of either, or text such as "A -> B; B -> C"
Arcs = str | Iterable[str | tuple[str, str]] | None  # ["A -> B"], or [("A", "B")]
PerColumn = Mapping[str, object] | Iterable[str] | None  # {"age": [18, 65]}, or ["age=18,65"]


class Family(NamedTuple):
    module: str  # of this package, with ``learned(rows, request, budget)``
    views: str  # a module of ``gmtool.cli``, with ``VIEWS``
    summary: str


MODELS = {
    "network": Family("learn_network", "learn_views", "A discrete network; numbers are binned."),
    "hybrid": Family("learn_hybrid", "learn_hybrid_views", "A network in which numbers are conditionally Gaussian."),
    "hmm": Family(
        "learn_hmm", "learn_sequence_views", "A hidden Markov model, by Baum-Welch or from --target's labels."
    ),
    "dbn": Family("learn_dbn", "learn_sequence_views", "A dynamic network: the arcs within a step, and between two."),
    "state-space": Family("learn_linear", "learn_sequence_views", "A linear Gaussian model, by maximum likelihood."),
    "local-level": Family("learn_linear", "learn_sequence_views", "A random walk seen through noise, likewise."),
    "crf": Family("learn_crf", "learn_sequence_views", "A linear-chain conditional random field for --target."),
}


@dataclass(frozen=True, kw_only=True)
class Request(Dialect):
    """Each field is the command's option of that name."""

    model: str = "network"
    # The columns
    sequence: str | None = None
    columns: Names = None
    drop: Names = None
    numeric: Names = None
    categorical: Names = None
    bins: int = 4
    binning: str = "quantile"
    cuts: PerColumn = None
    states: PerColumn = None
    hidden: PerColumn = None  # a number of states for each
    # The graph
    method: str = "auto"
    score: str = "bic"
    ess: float = 1.0
    target: str | None = None
    graph: GivenGraph | None = None
    start: GivenGraph | None = None
    require: Arcs = None
    forbid: Arcs = None
    tiers: Sequence[Names] | None = None
    max_parents: int | None = None
    test: str = "g2"
    alpha: float = 0.01
    effort: float = 1.0
    # The tables
    prior: float = 1.0
    objective: str = "auto"
    iterations: int = 200
    restarts: int = 5
    imprecise: float | None = None
    ignore_gaps: bool = False
    joint_prior: bool = False
    # Judging
    holdout: Rows | None = None
    folds: int | None = None
    bootstrap: int | None = None
    compare: GivenGraph | None = None

    def __post_init__(self) -> None:
        require_one_of(MODELS, self.model, "model")
        require_one_of(METHODS, self.method, "method")
        require_one_of(SCORES, self.score, "score")
        require_one_of(TESTS, self.test, "test")
        require_one_of(BINNINGS, self.binning, "binning")
        require_one_of(OBJECTIVES, self.objective, "objective")
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                limit = f"be at least {least:g}" if math.isinf(most) else f"lie between {least:g} and {most:g}"
                raise UsageError(f"--{name.replace('_', '-')} must {limit}, not {value}")
        if clash := next((message for is_wrong, message in self._clashes() if is_wrong), None):
            raise UsageError(clash)

    def allow(self, *names: str) -> None:
        """Refuse any option that is not at its default, but for these and those that say how the file is written."""
        allowed = {"model", *names, *(field.name for field in fields(Dialect))}
        for field in fields(self):
            if field.name not in allowed and getattr(self, field.name) != field.default:
                option = "tier" if field.name == "tiers" else field.name.replace("_", "-")
                raise UsageError(f"--{option} does not go with --model {self.model}")

    def _clashes(self) -> list[tuple[object, str]]:
        method, is_given = METHODS[self.method], self.graph is not None
        is_steered = self.require or self.forbid or self.tiers or self.max_parents is not None or self.start
        is_free = not is_given and self.hidden
        return [
            (self.sequence and self.model in ("network", "hybrid"), "--sequence goes with a --model of sequences"),
            (is_given and (self.method != "auto" or is_steered), "--graph leaves nothing to search for; see --start"),
            (is_given and self.bootstrap, "--bootstrap judges a search, and --graph leaves nothing to search for"),
            (method.needs_target and not (self.target or self.hidden), f"the method {self.method} needs --target"),
            (is_free and self.method not in ("auto", "naive-bayes"), "--hidden goes with --graph or with naive-bayes"),
            (is_free and self.target, "without --graph, the hidden variable is the class, so there is no --target"),
            (method.uses_tests and self.max_parents is not None, f"{self.method} cannot keep to --max-parents"),
            (self.start is not None and not method.takes_start, f"the method {self.method} takes no --start"),
            (not method.is_directed and self.tiers, "a Markov network has no directions for --tier to order"),
            (self.imprecise is None and (self.ignore_gaps or self.joint_prior), "that option goes with --imprecise"),
            (self.joint_prior and not self.imprecise, "--joint-prior needs --imprecise above zero"),
            (
                self.imprecise is not None and (self.folds or self.holdout is not None) and not self.target,
                "a credal network is judged as a classifier, so --folds and --holdout need --target",
            ),
        ]


_RANGES = {
    "bins": (2, limits.STATES),
    "ess": (1e-6, 1e9),
    "max_parents": (0, math.inf),
    "alpha": (0, 1),
    "effort": (1e-3, 1e6),
    "prior": (0, 1e12),
    "iterations": (1, 1e9),
    "restarts": (1, limits.REPEATS),
    "imprecise": (0, 1e12),
    "folds": (2, limits.REPEATS),
    "bootstrap": (1, limits.REPEATS),
}
