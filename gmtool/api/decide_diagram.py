"""Answering ``decide`` for an influence diagram."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress

from gmtool.api.decision_answer import Fields, Request, Rule, bounds_fields, entry_name, profile_fields, sensitivity_row
from gmtool.arrays import Flags
from gmtool.decision.diagrams.appraisal import PolicyTable, appraised, policy_table
from gmtool.decision.diagrams.gradients import effect_of, telling_entries
from gmtool.decision.diagrams.induction import Strategy, with_memory
from gmtool.decision.diagrams.information import information_value, observable
from gmtool.decision.diagrams.limited import without_memory
from gmtool.decision.diagrams.problem import Problem
from gmtool.decision.diagrams.risk import risk_profile
from gmtool.errors import InputError, NoAnswer, UsageError, quoted, suggestion
from gmtool.model.decision_tree import RULES
from gmtool.model.diagram import InfluenceDiagram
from gmtool.stream.answer import Guarantee
from gmtool.stream.job import Job

MOST_RULES = 1_000_000  # in a policy that is put into words


class DiagramAnalysis:
    def __init__(self, diagram: InfluenceDiagram, observed: Mapping[int, int], request: Request, job: Job) -> None:
        self.diagram, self.request, self.job, self.variables = diagram, request, job, diagram.network.variables
        self.rule = request.rule or "expected-max"
        self.sign, nature = RULES[self.rule]
        self.is_precise = diagram.is_precise and not request.epsilon
        self.asks_more = bool(
            request.voi is not None or request.rank_information or request.entries or request.risk_profile
        )
        if nature:
            raise UsageError(
                f"the rule {self.rule} is for decision trees; a diagram takes expected-max or expected-min"
            )
        if not self.is_precise and (self.asks_more or request.limited_memory or request.risk_tolerance):
            raise UsageError("intervals and --epsilon go with evidence and --rule, and with no other analysis")
        if diagram.unordered and not request.limited_memory:
            one, other = (quoted(self.variables[decision].name) for decision in diagram.unordered)
            raise InputError(
                f"the decisions {one} and {other} have no order; add an arc between them, or use --limited-memory"
            )
        self.problem = Problem.of(diagram, observed, self.sign, request.risk_tolerance, not request.limited_memory)

    def answers(self) -> Iterator[Fields]:
        if self.request.limited_memory and not self.asks_more:
            self.job.stop_by_default_after(60)
            endless = self.job.budget.time_limit is not None
            yield from map(self._described, without_memory(self.problem, self.job, endless))
            return
        strategy = self._solved(self.problem)
        fields = self._described(strategy)
        if self.request.voi is not None or self.request.rank_information:
            fields |= self._information(strategy)
        if self.request.risk_profile:
            fields |= profile_fields(risk_profile(self.problem.following(strategy.policies), self.job), self.sign)
        if self.request.entries:
            fields |= self._sensitivity(strategy)
        yield fields

    def _solved(self, problem: Problem) -> Strategy:
        return (
            deque(without_memory(problem, self.job), 1)[0]
            if self.request.limited_memory
            else with_memory(problem, self.job)
        )

    def _described(self, strategy: Strategy) -> Fields:
        problem, is_limited = self.problem, self.request.limited_memory
        _, log_evidence, outlooks = appraised(
            problem.following(strategy.policies), self.job, problem.sees, strategy.stages
        )
        tables = {
            decision: policy_table(policy, outlooks[decision], problem.tolerance, shorten=self.is_precise)
            for decision, policy in strategy.policies.items()
        }
        lower, upper, admissible = strategy.value, strategy.upper, {}
        method = "elimination" if not is_limited else "policy-search" if lower == upper else "local-policy-search"
        if not self.is_precise:
            from gmtool.decision.diagrams.intervals import Intervals

            intervals = Intervals.of(self.diagram, problem, self.sign, self.request.epsilon, log_evidence)
            method, (lower, upper) = "interval-elimination", intervals.value_bounds(strategy, self.job)
            admissible = {decision: intervals.admissible(decision, table) for decision, table in tables.items()}
        return {
            "method": method,
            "guarantee": Guarantee.EXACT if lower == upper else Guarantee.BOUNDS,
            "value": self.sign * strategy.value + 0.0,
            "rule": self.rule,
            "memory": "limited" if is_limited else "perfect",
            "rules": partial(self._rules, tables, admissible),
            **(bounds_fields(lower, upper, self.sign) if lower != upper or not self.is_precise else {}),
        }

    def _rules(self, tables: Mapping[int, PolicyTable], admissible: Mapping[int, Flags]) -> list[Rule]:
        if (count := sum(len(table.choices) for table in tables.values())) > MOST_RULES:
            raise NoAnswer(f"the policy has {count:,} rules, and the limit for listing them is {MOST_RULES:,}")
        rules = []
        for decision, table in tables.items():
            (name, options, _), seen = self.variables[decision], [self.variables[variable] for variable in table.seen]
            columns = (table.states, table.probabilities, table.choices, self.sign * table.values + 0.0)
            for row, (states, share, choice, values) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
                given = {variable.name: variable.states[state] for variable, state in zip(seen, states, strict=True)}
                worth = dict(zip(options, values, strict=True))
                rules.append(Rule(decision=name, given=given, probability=share, choice=options[choice], options=worth))
                if admissible:
                    rules[-1]["admissible"] = list(compress(options, admissible[decision][row]))
        return rules

    def _information(self, strategy: Strategy) -> Fields:
        request, decisions = self.request, {self.variables[decision].name: decision for decision in self.problem.sees}
        if not decisions:
            raise InputError("there is no decision left to make, so information has no use")
        if (before := next(iter(decisions)) if request.before is None else request.before) not in decisions:
            raise InputError(f"there is no decision {quoted(before)} left to make{suggestion(before, decisions)}")
        able = observable(self.problem, decisions[before], not request.limited_memory)
        named = [] if request.voi is None else [self.variables.number(request.voi)]
        if named and (named[0] not in able or named[0] in self.diagram.observes):
            why = "is a decision" if named[0] in self.diagram.observes else "depends on that decision or a later one"
            raise InputError(f"{quoted(request.voi or '')} cannot be observed before {quoted(before)}, since it {why}")
        barred = {*self.diagram.observes, *self.problem.observed}
        others = [v for v in able if request.rank_information and v not in barred and not self.variables[v].auxiliary]
        found = {
            self.variables[v].name: information_value(self.problem, strategy, v, decisions[before], self._solved)
            for v in dict.fromkeys([*named, *others])
        }
        gains = dict(sorted(((name, gain) for name, (gain, _) in found.items()), key=lambda pair: -pair[1]))
        is_proved = strategy.value == strategy.upper and all(proved for _, proved in found.values())
        fields = {"before": before, "voi": None if request.voi is None else gains[request.voi], "information": gains}
        return fields | ({} if is_proved else {"guarantee": Guarantee.ESTIMATE})

    def _sensitivity(self, strategy: Strategy) -> Fields:
        chance = [v for v in self.variables.numbers.values() if v not in self.diagram.observes]
        rows, is_proved = [], strategy.value == strategy.upper

        def solve(problem: Problem) -> Strategy:
            nonlocal is_proved
            found = self._solved(problem)
            is_proved &= found.value == found.upper
            return found

        for entry in telling_entries(self.problem, strategy, chance, True, self.request.entries, self.job):
            utility = None if entry.is_probability else self.diagram.utilities[entry.node - len(self.variables)]
            scope = utility.scope if utility else self.problem.tables[entry.node].scope
            name = entry_name([self.variables[v] for v in scope], entry.place, utility.name if utility else None)
            rows.append(sensitivity_row(name, effect_of(entry, self.problem, strategy, solve, self.job), self.sign))
        return {"sensitivity": rows} | ({} if is_proved else {"guarantee": Guarantee.ESTIMATE})
