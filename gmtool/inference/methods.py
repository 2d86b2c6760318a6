"""The table of inference methods. It feeds dispatch, ``--help`` and the tests; a new method is a module and a row."""

from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from gmtool.errors import UsageError, require_one_of
from gmtool.inference.problem import Problem, Solution, Task
from gmtool.stream.job import Job

ANYTIME_SECONDS = 20.0  # for which an approximate method runs, unless it is given a time limit or an amount of work


class Method(NamedTuple):
    solver: str  # as module:function, imported only when it is run
    tasks: tuple[Task, ...]
    summary: str
    is_anytime: bool = True

    def solutions(self, problem: Problem, job: Job) -> Iterator[Solution]:
        has_choices = bool((problem.factors.sizes > 1).any())
        module, function = (self if has_choices else METHODS["exact"]).solver.split(":")
        if self.is_anytime and not (problem.tuning.samples or problem.tuning.iterations):
            job.stop_by_default_after(ANYTIME_SECONDS)
        return getattr(import_module(f"gmtool.inference.{module}"), function)(problem, job)


_SUMS = Task.MAR, Task.PR
METHODS = {
    "auto": Method("auto:auto", tuple(Task), "exact where that fits, and otherwise the best mix of the others", False),
    "exact": Method("exact:exact", tuple(Task), "variable elimination, and the junction tree algorithm", False),
    "count": Method("counting:count", (Task.PR,), "exact model counting, for models that are all constraints", False),
    "bp": Method("propagation.loopy:belief_propagation", _SUMS, "loopy belief propagation"),
    "ijgp": Method("propagation.loopy:join_graph_propagation", _SUMS, "iterative join-graph propagation"),
    "wmb": Method("propagation.bounds:weighted_mini_buckets", _SUMS, "weighted mini-buckets: certain bounds on Z"),
    "search": Method("sampling.abstraction:search", _SUMS, "stratified sampling of the AND/OR graph, under wmb"),
    "low-rank": Method("low_rank:low_rank", (Task.PR,), "a sweep with a compressed front, for lattices"),
    "lw": Method("sampling.proposals:likelihood_weighting", _SUMS, "likelihood weighting"),
    "ais": Method("sampling.proposals:adaptive_sampling", _SUMS, "adaptive importance sampling (AIS-BN)"),
    "is-wmb": Method("sampling.proposals:mini_bucket_sampling", _SUMS, "importance sampling, with two-sided bounds"),
    "is-ijgp": Method("sampling.proposals:join_graph_sampling", _SUMS, "importance sampling from a join graph"),
    "samplesearch": Method("sampling.sample_search:sample_search", _SUMS, "SampleSearch, with exact weights"),
    "samplesearch-traces": Method("sampling.sample_search:sample_search_by_traces", _SUMS, "with cheap weights"),
    "gibbs": Method("sampling.gibbs:gibbs", (Task.MAR,), "blocked Gibbs sampling, with several chains"),
    "dual": Method("optimising.portfolio:by_cost_shifting", (Task.MPE,), "cost shifting (dual decomposition)"),
    "mini-buckets": Method("optimising.portfolio:by_mini_buckets", (Task.MPE,), "bounds, with moment matching"),
    "aobb": Method("optimising.portfolio:by_branching", (Task.MPE,), "depth-first AND/OR branch and bound"),
    "lns": Method("optimising.portfolio:by_neighbourhoods", (Task.MPE,), "large-neighbourhood search"),
    "anneal": Method("optimising.portfolio:by_annealing", (Task.MPE,), "local search with annealing"),
    "cuts": Method("optimising.portfolio:by_cuts", (Task.MPE,), "graph cuts, for attractive binary and Potts models"),
    "climb": Method("optimising.marginal_map:climb", (Task.MMAP, Task.MPE), "local search on the summed value"),
}


def method_for(name: str, task: Task, joint: bool) -> Method:
    require_one_of(METHODS, name, "method")
    if task not in METHODS[name].tasks:
        able = ", ".join(other for other, method in METHODS.items() if task in method.tasks)
        raise UsageError(f"the method {name} cannot do the task {task}; these can: {able}")
    if joint and METHODS[name].is_anytime:
        raise UsageError("--joint needs exact inference")
    return METHODS[name]
