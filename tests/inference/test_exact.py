"""Every task against enumeration, as planned freely, and with slicing and recomputation forced."""

import math
from unittest.mock import patch

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool
from gmtool.inference.planning import planner
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.stream.job import Job


def solve(case, seed, task, **options):
    """Return the answer and the oracle's weights; the answer is None if it was rightly refused."""
    network, evidence = case
    weights = oracles.worlds(network, evidence)
    with strategies.cramped(seed):
        if task != "pr" and not any(weights.values()):
            with pytest.raises(gmtool.ImpossibleEvidence, match="zero"):
                gmtool.infer(network, task, evidence=evidence, **options)
            return None, weights
        answer = gmtool.infer(network, task, evidence=evidence, **options)
    assert answer.guarantee == "exact"
    return answer, weights


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-10)


@given(strategies.cases(), strategies.seeds)
def test_the_partition_function(case, seed):
    answer, weights = solve(case, seed, "pr")
    assert answer.log10_lower == answer.log10_z == answer.log10_upper == close(oracles.log10(sum(weights.values())))
    assert (answer.z == 0) == (not any(weights.values()))


@given(strategies.cases(), strategies.seeds, st.data())
def test_marginals_are_right_to_nine_digits_however_small(case, seed, data):
    query = data.draw(strategies.names_in(case[0]))
    answer, weights = solve(case, seed, "mar", query=query)
    if answer:
        truth = oracles.posteriors(*case)
        assert list(answer.marginals) == (query or list(truth))
        for name, states in answer.marginals.items():
            assert states == pytest.approx(truth[name], rel=1e-9, abs=1e-300)
        assert answer.log10_z == close(oracles.log10(sum(weights.values())))


@given(strategies.cases(), strategies.seeds, st.data())
def test_joint_posteriors(case, seed, data):
    query = data.draw(strategies.names_in(case[0], least=1, most=4))
    answer, weights = solve(case, seed, "mar", query=query, joint=True)
    if answer:
        totals, total = oracles.summed_to(case[0], weights, query), sum(weights.values())
        for entry in answer.joint:
            assert entry["probability"] == close(float(totals[tuple(entry["assignment"].values())] / total))
        for name in query:
            assert answer.marginals[name] == close(oracles.posteriors(*case)[name])


@given(
    strategies.cases(), strategies.seeds, st.sampled_from(["mpe", "mmap"]), st.sampled_from([1, 2, 7, 50]), st.data()
)
def test_the_best_explanations(case, seed, task, count, data):
    query = data.draw(strategies.names_in(case[0], least=1)) if task == "mmap" else None
    answer, weights = solve(case, seed, task, query=query, best=count)
    if answer:
        totals = oracles.summed_to(case[0], weights, query or list(case[0].variables.numbers))
        ranked = answer.explanations or [{"assignment": answer.assignment, "log10_value": answer.log10_value}]
        found = [tuple(one["assignment"].values()) for one in ranked]
        best = [oracles.log10(weight) for weight in sorted(filter(None, totals.values()), reverse=True)[:count]]
        assert [one["log10_value"] for one in ranked] == close(best)
        assert [oracles.log10(totals[states]) for states in found] == close(best)
        assert len(set(found)) == len(found)


@pytest.mark.parametrize("interleaved", [False, True])
def test_evidence_that_pulls_both_ways_beyond_the_range_of_a_float(interleaved):
    names = [f"{side}{i}" for side in "ab" for i in range(400)]
    names = sorted(names, key=lambda name: name[1:]) if interleaved else names
    rows = {"a": [[0.9, 0.1], [0.001, 0.999]], "b": [[0.001, 0.999], [0.9, 0.1]]}
    tables = [(["class"], [0.3, 0.7]), *((["class", name], rows[name[0]]) for name in names)]
    network = gmtool.Network.from_tables("bayesian-network", dict.fromkeys(["class", *names], (0, 1)), tables)

    answer = gmtool.infer(network, evidence=dict.fromkeys(names, 0), query="class")

    assert answer.marginals["class"] == close({"0": 0.3, "1": 0.7})
    assert answer.log10_z == close(400 * math.log10(0.9 * 0.001))


@pytest.mark.compiled
def test_a_long_chain_agrees_with_the_forward_algorithm():
    random, length = np.random.default_rng(0), 20_000
    tables = random.random((length - 1, 2, 2)) * 1e-5
    scopes = [(str(i), str(i + 1)) for i in range(length - 1)]
    states = {str(i): (0, 1) for i in range(length)}
    belief, log10_z = np.ones(2), 0.0
    for table in tables:
        belief = belief @ table
        log10_z, belief = log10_z + math.log10(belief.sum()), belief / belief.sum()

    answer = gmtool.infer(gmtool.Network.from_tables("factor-graph", states, zip(scopes, tables, strict=True)))

    assert answer.log10_z == close(log10_z)
    assert list(answer.marginals[str(length - 1)].values()) == close(belief)


@pytest.mark.compiled
@pytest.mark.parametrize("task", ["mar", "mpe", "mmap"])
def test_a_tight_memory_limit_changes_no_answer(task):
    network = strategies.grid(7, 7, size=4)
    query = list(network.variables.numbers)[:7] if task == "mmap" else None
    free = gmtool.infer(network, task, query=query)
    with patch.object(Job, "room_for", lambda self, wanted: min(wanted, 150_000)):
        plans = planner.schedule(Hypergraph.of(network.factors), Job(), planner.Passes.MARGINALS)
        tight = gmtool.infer(network, task, query=query)
    assert plans.plans[0].sliced and plans.peak_bytes <= 150_000
    assert tight.assignment == free.assignment
    for name, states in (free.marginals or {}).items():
        assert tight.marginals[name] == close(states)


@pytest.mark.compiled
def test_a_grid_is_planned_near_its_true_width():
    plans = planner.schedule(Hypergraph.of(strategies.grid(20, 20).factors), Job())
    assert max(len(step[3]) for step in plans.plans[0].steps) <= 22


@pytest.mark.compiled
def test_a_model_that_is_too_wide_is_refused_before_anything_is_allocated():
    with pytest.raises(gmtool.NoAnswer, match="exact inference would"):
        gmtool.infer(strategies.grid(60, 60), "pr", method="exact", time_limit=30)
