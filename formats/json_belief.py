"""Belief functions and certainty factors in gmtool's JSON."""

from msgspec import field

from gmtool.errors import InputError, quoted
from gmtool.model import belief
from gmtool.model.base import Model
from gmtool.model.capacity import Capacity
from gmtool.model.formula import Atom
from gmtool.model.hierarchy import Hierarchy
from gmtool.model.rule_base import THRESHOLD, Rule, RuleBase

from .json_document import Document, Part

Names = list[str | int]


class WithSources(Document, kw_only=True):
    sources: dict[str, dict[str, float]]  # each source's masses, by focal set
    discounts: dict[str, float] = {}


class BeliefFunctions(WithSources, tag="belief-functions", kw_only=True):
    """A focal set is a list of hypotheses with commas between them, or * for all of them."""

    frame: Names
    sources: dict[str, dict[str, float]] = {}
    capacity: dict[str, float] | None = None  # in place of the sources


class BeliefNetwork(WithSources, tag="belief-network", kw_only=True):
    """A focal set is a formula, or * for anything."""

    variables: dict[str, Names]


class BeliefHierarchy(WithSources, tag="belief-hierarchy", kw_only=True):
    """A source's focal sets are one hypothesis X, 'not X' and *."""

    hypotheses: dict[str, list[str]]


class CertaintyRule(Part):
    premise: str = field(name="if")
    conclusion: str = field(name="then")
    factor: float


class CertaintyFactors(Document, tag="certainty-factors", kw_only=True):
    threshold: float = THRESHOLD
    facts: dict[str, float] = {}
    rules: list[CertaintyRule]


DOCUMENTS = BeliefFunctions, BeliefNetwork, BeliefHierarchy, CertaintyFactors


def to_model(document: BeliefFunctions | BeliefNetwork | BeliefHierarchy | CertaintyFactors) -> Model:
    if isinstance(document, CertaintyFactors):
        return RuleBase(list(map(_rule, document.rules)), document.facts, document.threshold, document.name)
    if isinstance(document, BeliefHierarchy):
        return Hierarchy(document.hypotheses, document.sources, document.discounts, document.name)
    if isinstance(document, BeliefFunctions) and document.capacity is not None:
        if document.sources or document.discounts:
            raise InputError("a capacity stands alone, with no sources and no discounts")
        return Capacity(belief.Frame(document.frame), document.capacity, document.name)
    if isinstance(document, BeliefFunctions):
        return belief.BeliefFunctions.of(document.frame, document.sources, document.discounts, document.name)
    from .formula import parse_formula

    states = {name: list(map(str, own)) for name, own in document.variables.items()}
    return belief.BeliefNetwork.of(states, document.sources, parse_formula, document.discounts, document.name)


def _rule(rule: CertaintyRule) -> Rule:
    from .formula import parse_open_formula

    atom, *rest = (conclusion := parse_open_formula(rule.conclusion)).steps
    if rest or not isinstance(atom, Atom) or len(atom.states) > 1:
        advice = "a rule against one has a negative factor"
        raise InputError(f"a rule concludes one proposition, and {quoted(conclusion.text)} is none; {advice}")
    return Rule(parse_open_formula(rule.premise), conclusion, rule.factor)


def from_model(model: belief.Sources | Capacity | Hierarchy | RuleBase) -> Document:
    if isinstance(model, Capacity):
        frame = Names(model.frame.variable.states)
        return BeliefFunctions(gmtool=1, name=model.name, frame=frame, capacity=dict(model.typed))
    if isinstance(model, RuleBase):
        rules = [CertaintyRule(rule.premise.text, rule.conclusion.text, rule.factor) for rule in model.rules]
        return CertaintyFactors(
            gmtool=1, name=model.name, threshold=model.threshold, facts={**model.known}, rules=rules
        )
    name, discounts = model.name, dict(model.discounts)
    if isinstance(model, Hierarchy):
        hypotheses = {parent: list(children) for parent, children in model.hypotheses.items()}
        sources = {title: dict(masses) for title, masses in model.sources.items()}
        return BeliefHierarchy(gmtool=1, name=name, hypotheses=hypotheses, sources=sources, discounts=discounts)
    sources = {title: {k: float(v) for k, v in source.typed.items()} for title, source in model.sources.items()}
    states = {variable.name: Names(variable.states) for variable in model.variables}
    if isinstance(model, belief.BeliefFunctions):
        return BeliefFunctions(gmtool=1, name=name, frame=states["frame"], sources=sources, discounts=discounts)
    return BeliefNetwork(gmtool=1, name=name, variables=states, sources=sources, discounts=discounts)
