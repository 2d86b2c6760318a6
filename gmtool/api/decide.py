"""``gmtool.decide``."""

import math
from collections.abc import Iterator
from typing import Unpack

from gmtool.api.conditions import Conditions, Settings
from gmtool.api.decide_diagram import DiagramAnalysis
from gmtool.api.decision_answer import Decision, Fields, Request
from gmtool.api.loading import any_model, label_of, loaded, path_of
from gmtool.api.sensitivity import ENTRIES, check_entries, check_plot, write_tornado
from gmtool.errors import UsageError, blaming, require_one_of, require_share
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.model.decision_tree import RULES, DecisionTree
from gmtool.model.diagram import InfluenceDiagram
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job


def decide(
    model: Model | PathLike,
    *,
    evidence: Settings | None = None,
    evidence_file: PathLike | None = None,
    rule: str | None = None,
    limited_memory: bool = False,
    risk_tolerance: float | None = None,
    risk_profile: bool = False,
    voi: str | None = None,
    rank_information: bool = False,
    before: str | None = None,
    sensitivity: bool = False,
    entries: int = ENTRIES,
    tornado: PathLike | None = None,
    epsilon: float = 0.0,
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> Decision:
    """Find the best policy of an influence diagram or a decision tree, and its value.

    The decision maker forgets nothing, unless ``limited_memory``. With ``risk_tolerance`` R the utility of a payoff x
    is −exp(−x/R), and values are certainty equivalents. ``voi`` names a variable to observe ``before`` a decision, and
    ``rank_information`` tries each. ``sensitivity`` ranks the most telling ``entries`` of the tables, and ``tornado``
    is a file to plot them in. ``epsilon`` lets that share of every distribution be anything.
    """
    spending, ranked = Budget(**budget), entries if sensitivity or tornado is not None else 0
    request = Request(
        rule, limited_memory, risk_tolerance, risk_profile, voi, rank_information, before, ranked, epsilon
    )
    _check(request)
    check_entries(entries)
    check_plot(tornado)

    def solve(job: Job) -> Iterator[Fields]:
        if isinstance(found := any_model(model, encoding), DecisionTree):
            from gmtool.api.decide_tree import tree_answer

            if evidence or evidence_file:
                raise UsageError("a decision tree has no variables, so it takes no evidence")
            yield tree_answer(found, request, job)
            return
        diagram = loaded(found, encoding, InfluenceDiagram)
        conditions = Conditions.of(diagram.network, path_of(model), evidence, evidence_file, None, None)
        given = {"evidence": conditions.named(conditions.observed), "evidence_file": conditions.evidence_file}
        for fields in DiagramAnalysis(diagram, conditions.observed, request, job).answers():
            yield given | fields

    def finish(fields: Fields) -> Decision:
        settings: Fields = {"risk_tolerance": risk_tolerance, "epsilon": epsilon or None}
        return Decision(model=label_of(model), seconds=spending.elapsed(), **settings, **fields)

    with blaming(label_of(model)):
        answer = drive(solve, spending, finish)
    if tornado is not None:
        write_tornado(tornado, answer.sensitivity or [], answer.value, "Value of the best policy")
    return answer


def _check(request: Request) -> None:
    if request.rule is not None:
        require_one_of(RULES, request.rule, "rule")
    if request.risk_tolerance is not None and not 1e-100 < abs(request.risk_tolerance) < math.inf:
        raise UsageError("the risk tolerance must be a finite number other than zero")
    require_share(request.epsilon, "--epsilon")
    if request.before is not None and request.voi is None and not request.rank_information:
        raise UsageError("--before goes with --voi or --rank-information")
