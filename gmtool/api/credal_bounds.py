"""``gmtool.credal_bounds``."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Unpack

from gmtool import formats
from gmtool.api.conditions import Conditions, Likelihoods, Settings
from gmtool.api.credal_answer import CredalBounds, named_answer
from gmtool.api.credal_questions import Asked, Event, Function
from gmtool.api.loading import any_model, label_of, loaded, path_of
from gmtool.credal.methods import Independence, check_method
from gmtool.credal.portfolio import Portfolio
from gmtool.credal.problem import Conditioned
from gmtool.errors import InputError, UsageError, blaming, require_share
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.model.credal_network import CredalNetwork, Extensive
from gmtool.model.network import Network
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job


def credal_bounds(
    model: Model | PathLike,
    *,
    upper: PathLike | None = None,
    epsilon: float | None = None,
    evidence: Settings | None = None,
    likelihood: Likelihoods | None = None,
    do: Settings | None = None,
    evidence_file: PathLike | None = None,
    query: Iterable[str] | None = None,
    query_file: PathLike | None = None,
    event: Event | None = None,
    expect: Function | None = None,
    function_file: PathLike | None = None,
    of_evidence: bool = False,
    undominated: bool = False,
    attain: str | None = None,
    independence: str = "strong",
    method: str = "auto",
    encoding: str = "utf-8",
    **budget: Unpack[Limits],
) -> CredalBounds:
    """Bound posteriors in a credal network, or in the file that holds one.

    With ``upper`` the model is a BIF file of lower bounds, and with ``epsilon`` its rows are contaminated. The
    answer bounds each state of the ``query``; the ``event``, which maps variables to a state or a list of states;
    the expectation of ``expect``, which maps a variable, or a tuple of them, to a table of values; and with
    ``of_evidence``, the probability of the evidence. If none of these is given, every variable is the query.
    ``attain`` is ``lower`` or ``upper``, and asks for the ordinary network that reaches that bound.

    The model may also be statements in probabilistic logic. Each ``query`` is then a formula, such as ``"a | b or c"``.
    """
    spending, strong = Budget(**budget), independence == Independence.STRONG
    if attain not in (None, "lower", "upper"):
        raise UsageError("the bound to attain is 'lower' or 'upper'")
    if attain and (not strong or method in ("2u", "ar", "ar-plus", "relaxation")):
        raise UsageError("a network that attains a bound needs strong independence, and a method that finds members")
    for_networks = {
        "epsilon": epsilon is not None,
        "likelihood": likelihood,
        "do": do,
        "evidence-file": evidence_file,
        "query-file": query_file,
        "event": event,
        "expect": expect,
        "function-file": function_file,
        "of-evidence": of_evidence,
        "undominated": undominated,
        "attaining": attain,
        "independence": not strong,
    }

    def solve(job: Job) -> Iterator[Callable[[], CredalBounds]]:
        found = model if upper else any_model(model, encoding)
        if isinstance(found, Model) and found.kind == "probabilistic-logic":
            from gmtool.api.credal_logic import answers

            if other := next((name for name, value in for_networks.items() if value), None):
                raise UsageError(f"--{other} does not go with {found.described}; ask about formulas with -q")
            yield from answers(found, query, evidence, method, label_of(model), job)
            return
        check_method(method, independence)
        network = credal_network(found, upper, epsilon, encoding)
        _check_sets(network, strong, method, attain)
        conditions = Conditions.of(network.skeleton, path_of(model), evidence, evidence_file, likelihood, do)
        asked = Asked.of(network.variables, query, query_file, event, expect, function_file, of_evidence, undominated)
        if attain:
            asked.require_one_number()
        network = network.intervened(conditions.settings)
        conditioned = Conditioned(network, conditions.observed, conditions.likelihoods, strong)
        portfolio = Portfolio(conditioned, asked.questions, job)
        for _ in portfolio.run(method, with_members=attain is not None):
            yield partial(named_answer, label_of(model), conditions, asked, portfolio, method, attain, spending)

    with blaming(label_of(model)):
        return drive(solve, spending, lambda latest: latest())


def credal_network(
    model: Model | PathLike, upper: PathLike | None = None, epsilon: float | None = None, encoding: str = "utf-8"
) -> CredalNetwork:
    """Return the credal network that a model stands for. A precise one has sets of a single point."""
    require_share(epsilon, "--epsilon")
    if upper is not None:
        if isinstance(model, Model):
            raise UsageError("a file of upper bounds goes with a file of lower bounds, not with a model")
        model = formats.read_bif_pair(model, upper, encoding=encoding)
    found = loaded(model, encoding, CredalNetwork, Network)
    assert isinstance(found, CredalNetwork | Network)
    return (
        found if isinstance(found, CredalNetwork) and not epsilon else CredalNetwork.contaminating(found, epsilon or 0)
    )


def _check_sets(network: CredalNetwork, strong: bool, method: str, attain: str | None) -> None:
    if network.neighbourhood and (attain or not strong or method != "auto"):
        cause = "its members are not networks, so --independence, --method and --attaining do not apply"
        raise UsageError(f"this is a neighbourhood of the joint distribution: {cause}")
    if not strong and any(isinstance(local, Extensive) for local in network.tables):
        raise InputError("epistemic irrelevance needs a set for each row, and this network has sets of whole tables")
