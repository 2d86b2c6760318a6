"""Answering ``decide`` for a decision tree."""

from collections.abc import Sequence
from functools import partial

from gmtool.api.decision_answer import Fields, Request, Rule, bounds_fields, profile_fields, sensitivity_row
from gmtool.decision.diagrams.pairs import TIE
from gmtool.decision.diagrams.trees import RolledBack, TreeProblem
from gmtool.errors import UsageError
from gmtool.inference.sensitivity import Entry
from gmtool.model.decision_tree import DecisionTree
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job


def tree_answer(tree: DecisionTree, request: Request, job: Job) -> Fields:
    if (rule := request.rule or tree.rule) is None:
        raise UsageError("the file's rule weighs two criteria; name a --rule to solve for the first alone")
    problem = TreeProblem.of(tree, rule, request.risk_tolerance)
    if request.limited_memory or request.voi is not None or request.rank_information:
        raise UsageError("--limited-memory and the value of information need an influence diagram, and this is a tree")
    if problem.nature and (request.risk_tolerance or request.entries or request.epsilon):
        raise UsageError(f"the rule {rule} ignores probabilities, so it has no risk tolerance, sensitivity or epsilon")
    if request.epsilon and (request.risk_tolerance or request.entries or request.risk_profile):
        raise UsageError("--epsilon goes with --rule, and with no other analysis")
    solution = problem.rolled_back()
    fields: Fields = {"method": "roll-back", "guarantee": Guarantee.EXACT, "value": solution.values[0], "rule": rule}
    ends = [problem.rolled_back(None, request.epsilon, side).values for side in (0, 1) if request.epsilon]
    if ends:
        fields |= {"guarantee": Guarantee.BOUNDS, **bounds_fields(ends[0][0], ends[1][0])}
    if request.risk_profile:
        fields |= profile_fields(problem.risk_profile(solution.choices))
    if request.entries:
        effects = problem.effects(solution, request.entries, job)
        fields["sensitivity"] = [sensitivity_row(_name(tree, effect.entry), effect) for effect in effects]
    return fields | {"rules": partial(_rules, problem, solution, ends[:: problem.sign])}


def _rules(problem: TreeProblem, solution: RolledBack, ends: Sequence[list[float]]) -> list[Rule]:
    """``ends`` has each node's worst value and then its best, if the probabilities are not precise."""
    tree, rules = problem.tree, []
    for number, (share, earlier) in problem.reached(solution.choices).items():
        if number not in solution.choices:
            continue
        steps = [(tree.nodes[step].parent, step) for step in tree.path(number)]
        given = {tree.labels[node]: tree.branches[step] for node, step in steps if node not in solution.choices}
        children, choice = tree.children[number], tree.branches[solution.choices[number]]
        options = {
            tree.branches[child]: earlier + problem.payoffs[number] + solution.values[child] for child in children
        }
        rules.append(Rule(decision=tree.labels[number], given=given, probability=share, choice=choice, options=options))
        if ends:
            floor = max(problem.sign * ends[0][child] for child in children)
            kept = (child for child in children if problem.sign * ends[1][child] >= floor - TIE * abs(floor))
            rules[-1]["admissible"] = [tree.branches[child] for child in kept]
    return rules


def _name(tree: DecisionTree, entry: Entry) -> str:
    node = tree.children[entry.node][entry.place] if entry.is_probability else entry.node
    return f"{'P' if entry.is_probability else 'payoff'}({' > '.join(tree.branches[step] for step in tree.path(node))})"
