"""Influence diagrams and trees against enumeration."""

import copy
import json
import math
import re

import diagram_oracles as oracles
import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st
from pytest import approx

import gmtool
from gmtool.api.sensitivity import posterior_sensitivity
from gmtool.decision.diagrams import intervals, limited, risk

fewer = settings(max_examples=settings().max_examples // 2)
seeds = st.integers(0, 1 << 30)
tolerances = st.sampled_from([None, None, 8.0, -15.0])


@pytest.fixture
def decide(file):
    return lambda document, **options: gmtool.decide(file("m.json", json.dumps(document)), **options)


def some_evidence(document, seed):
    """Observe nothing, or a variable together with the decisions that it depends on."""
    every = oracles.worlds(document)
    world, waiting, evidence = every[seed % len(every)][0], [f"c{seed % 4}"] * (seed % 3 == 0), {}
    evidence.update((name, world[name]) for name in waiting)
    while waiting:
        if (name := waiting.pop()) in document["decisions"]:
            evidence[name] = world[name]
        else:
            waiting += document["chance"][name]["parents"]
    return evidence


@given(seeds, tolerances)
def test_a_diagram_agrees_with_its_unfolded_tree_and_its_policy_attains_the_value(decide, seed, tolerance):
    document = oracles.random_diagram(seed, 5, 3)
    evidence = some_evidence(document, seed)
    answer = decide(document, evidence=evidence, risk_tolerance=tolerance, risk_profile=True)
    tree = decide(oracles.unfolded(document, evidence), risk_tolerance=tolerance, risk_profile=True)
    outcomes = oracles.outcomes_under(document, answer.policy, evidence)

    assert [answer.value, tree.value] == approx([oracles.best_with_memory(document, evidence, tolerance)] * 2)
    assert oracles.mean(outcomes, tolerance) == approx(answer.value)
    assume(not answer.risk_profile_error)
    for found in (answer, tree):
        profile = [(row["probability"], row["utility"]) for row in found.risk_profile]
        assert oracles.mean(profile, tolerance) == approx(answer.value)
    for row in answer.risk_profile:
        assert row["probability"] == approx(oracles.mean([(w, abs(u - row["utility"]) < 1e-9) for w, u in outcomes]))
    for decision in {rule["decision"] for rule in answer.policy}:
        rules = [rule for rule in answer.policy if rule["decision"] == decision]
        assert sum(rule["probability"] for rule in rules) == approx(1)
        assert oracles.mean([(r["probability"], max(r["options"].values())) for r in rules], tolerance) == approx(
            answer.value
        )


@given(seeds, tolerances)
def test_limited_memory_finds_the_best_of_all_policies(decide, seed, tolerance):
    document = oracles.random_diagram(seed, 3, 3, ordered=False)
    answer = decide(document, limited_memory=True, risk_tolerance=tolerance)
    assert (answer.guarantee, answer.value) == ("exact", approx(oracles.best_of_all_policies(document, tolerance)))
    assert oracles.mean(oracles.outcomes_under(document, answer.policy), tolerance) == approx(answer.value)


def test_what_a_decision_already_made_observed_is_remembered(decide):
    document = {
        "gmtool": 1,
        "kind": "influence-diagram",
        "chance": {"c": {"states": [0, 1], "table": [0.5, 0.5]}},
        "decisions": {"a": {"options": [0, 1], "observes": ["c"]}, "b": {"options": [0, 1], "observes": ["a"]}},
        "utilities": {"u": {"parents": ["b", "c"], "table": [1, 0, 0, 1]}},
    }
    assert [decide(document, evidence={"a": 0}, limited_memory=short).value for short in (False, True)] == [1, 0.5]


def test_a_local_optimum_is_marked_and_bounded(monkeypatch):
    best = gmtool.decide("sample_models/signals.limid", limited_memory=True)
    monkeypatch.setattr(limited, "MOST_BRANCHES", 0)
    local = gmtool.decide("sample_models/signals.limid", limited_memory=True)
    assert (local.method, local.guarantee) == ("local-policy-search", "bounds")
    assert local.lower == local.value <= best.value + 1e-12 < local.upper


@given(seeds, tolerances)
def test_information_is_worth_what_the_extra_arc_gains_which_is_never_negative(decide, seed, tolerance):
    document = oracles.random_diagram(seed)
    before = list(document["decisions"])[seed % 2]
    answer = decide(document, rank_information=True, before=before, risk_tolerance=tolerance)
    for name, gain in answer.information.items():
        informed = copy.deepcopy(document)
        informed["decisions"][before]["observes"].append(name)
        assert 0 <= gain == approx(oracles.best_with_memory(informed, None, tolerance) - answer.value, abs=1e-9)


def with_entry(document, name, value):
    """Set the entry of this name, keeping the proportions of the rest of a probability's row."""
    changed, settings = copy.deepcopy(document), dict(re.findall(r"(\w+)=s(\d)", name))
    child = next(iter(settings))
    node = changed["chance"][child] if name[0] == "P" else changed["utilities"][name.partition("(")[0]]
    table, index = np.array(node["table"]), tuple(int(settings[parent]) for parent in node["parents"])
    if name[0] == "P":
        rest = np.arange(table.shape[-1]) != int(settings[child])
        weights = table[index] * rest if (table[index] * rest).any() else 1.0 * rest
        table[index] = weights / weights.sum() * (1 - value) + value * ~rest
    else:
        table[index] = value
    node["table"] = table.tolist()
    return changed


@fewer
@given(seeds, tolerances)
def test_derivatives_agree_with_finite_differences_and_policies_change_at_thresholds(decide, seed, tolerance):
    document = oracles.random_diagram(seed, zeros=False)
    evidence = some_evidence(document, seed)
    answer = decide(document, evidence=evidence, sensitivity=True, entries=2, risk_tolerance=tolerance)

    def kept(row, at):
        changed = with_entry(document, row["entry"], at)
        return oracles.mean(oracles.outcomes_under(changed, answer.policy, evidence), tolerance)

    def best(row, at):
        return oracles.best_with_memory(with_entry(document, row["entry"], at), evidence, tolerance)

    assert answer.sensitivity
    for row in answer.sensitivity:
        slope = (kept(row, row["value"] + 1e-6) - kept(row, row["value"] - 1e-6)) / 2e-6
        assert row["derivative"] == approx(slope, rel=1e-4, abs=1e-5)
        assert row["answers"] == approx([best(row, end) for end in row["range"]])
        for side, at, end in zip((-1, 1), (row["threshold_below"], row["threshold_above"]), row["range"], strict=True):
            assert best(row, end if at is None else at) == approx(kept(row, end if at is None else at))
            if at is not None and 1e-3 < at < 0.999:
                assert best(row, at + side * 1e-3) > kept(row, at + side * 1e-3)


@fewer
@given(seeds)
def test_costs_are_negated_utilities(decide, seed):
    document = oracles.random_diagram(seed, zeros=False)
    costs = copy.deepcopy(document)
    for node in costs["utilities"].values():
        node["table"] = (-np.array(node["table"])).tolist()
    gain, cost = (
        decide(d, rule=r, sensitivity=True, entries=1) for d, r in ((document, None), (costs, "expected-min"))
    )
    assert cost.value == approx(-gain.value)
    for one, other in zip(gain.sensitivity, cost.sensitivity, strict=True):
        assert other["derivative"] == approx(one["derivative"] * (-1 if one["entry"][0] == "P" else 1))
        assert sorted(other["answers"]) == approx(sorted(-value for value in one["answers"]))


@given(seeds)
def test_a_posterior_s_derivatives_agree_with_finite_differences(file, seed):
    document, evidence = oracles.random_diagram(seed, 5, 0, zeros=False), {"c1": "s0"}
    network = {"gmtool": 1, "kind": "bayesian-network", "variables": document["chance"]}
    assume(len(document["chance"]["c0"]["states"]) > 1)
    answer = posterior_sensitivity(file("m.json", json.dumps(network)), "c0=s0", evidence=evidence, entries=3)

    def posterior(changed):
        return oracles.mean([(w, world["c0"] == "s0") for world, w, _ in oracles.worlds(changed, evidence)])

    assert answer.sensitivity and answer.probability == approx(posterior(document))
    for row in answer.sensitivity:
        low, high, *ends = (
            posterior(with_entry(document, row["entry"], at))
            for at in (row["value"] - 1e-7, row["value"] + 1e-7, *row["range"])
        )
        assert (row["derivative"], row["answers"]) == (approx((high - low) / 2e-7, abs=1e-5), approx(ends))


@fewer
@given(seeds, st.sampled_from([0.01, 0.2]), st.booleans())
def test_bounds_and_admissible_options_hold_for_contaminated_tables(decide, monkeypatch, seed, epsilon, one_by_one):
    monkeypatch.setattr(intervals, "MOST_STRATEGIES", 32 * one_by_one)
    document, rng = oracles.random_diagram(seed), np.random.default_rng(seed)
    evidence = some_evidence(document, seed)
    answer, tree = (
        decide(document, epsilon=epsilon, evidence=evidence),
        decide(oracles.unfolded(document), epsilon=epsilon),
    )
    assert tree.lower - 1e-9 <= tree.value <= tree.upper + 1e-9
    for _ in range(4):
        other = copy.deepcopy(document)
        for node in other["chance"].values():
            table = np.array(node["table"])
            corner = np.eye(table.shape[-1])[rng.integers(table.shape[-1], size=table.shape[:-1])]
            node["table"] = ((1 - epsilon) * table + epsilon * corner).tolist()
        assert answer.lower - 1e-9 <= oracles.best_with_memory(other, evidence) <= answer.upper + 1e-9
        rules = decide(other, evidence=evidence, epsilon=1e-300).policy
        for rule, found in ((a, b) for a in answer.policy for b in rules if a["decision"] == b["decision"]):
            assert rule["given"] != found["given"] or found["choice"] in rule["admissible"]


def test_intervals_rule_out_a_dominated_option():
    answer = gmtool.decide("sample_models/picnic.json")
    assert (answer.lower, answer.upper, answer.policy[0]["admissible"]) == (approx(68), approx(75), ["park", "porch"])


def test_a_rounded_risk_profile_says_how_far_it_may_be_off(decide, monkeypatch):
    monkeypatch.setattr(risk, "MOST_ENTRIES", 0)
    answer = decide(oracles.random_diagram(5), risk_profile=True)
    mean = sum(row["utility"] * row["probability"] for row in answer.risk_profile)
    assert abs(mean - answer.value) <= answer.risk_profile_error < 1


def test_neither_long_evidence_nor_huge_penalties_lose_the_answer(decide):
    signs = {f"x{n}": {"states": [0, 1], "parents": ["c"], "table": [[0.9, 0.1], [0.1, 0.9]]} for n in range(1601)}
    document = {
        "gmtool": 1,
        "kind": "influence-diagram",
        "chance": {"c": {"states": [0, 1], "table": [0.5, 0.5]}, **signs},
        "decisions": {"a": {"options": [0, 1]}, "b": {"options": [0, 1], "observes": ["a"]}},
        "utilities": {
            "u": {"parents": ["a", "c"], "table": [-1e30, -1e30, 0, 0]},
            "v": {"parents": ["b", "c"], "table": [1, 0, 0, 1]},
        },
    }
    evidence = {name: int(n >= 800) for n, name in enumerate(signs)}
    assert decide(document, evidence=evidence).value == approx(0.9)
    assert decide(document, evidence=evidence, risk_tolerance=1e-3).value == approx(-1e-3 * math.log(0.1))


@pytest.mark.parametrize(
    ("rule", "value"),
    [("expected-max", 112), ("expected-min", 90), ("maximin", 90), ("maximax", 220), ("minimax", 90), ("minimin", -70)],
)
def test_each_rule_rolls_a_tree_back(rule, value):
    assert gmtool.decide("sample_models/lawsuit.json", rule=rule).value == approx(value)


@pytest.mark.parametrize("tolerance", [None, 400.0])
def test_a_tree_and_its_diagram_have_the_same_sensitivity(decide, tolerance):
    diagram = {
        "gmtool": 1,
        "kind": "influence-diagram",
        "chance": {"sales": {"states": ["high", "low"], "table": [0.4, 0.6]}},
        "decisions": {"launch": {"options": ["no", "yes"]}},
        "utilities": {"u": {"parents": ["launch", "sales"], "table": [0, 0, 300, -60]}},
    }
    answers = (
        decide(diagram, sensitivity=True, risk_tolerance=tolerance),
        gmtool.decide("sample_models/launch.json", sensitivity=True, risk_tolerance=tolerance),
    )
    one, other = (next(row for row in answer.sensitivity if row["entry"][0] == "P") for answer in answers)
    for key in ("derivative", "answers", "threshold_below", "threshold_above"):
        assert one[key] == approx(other[key])
    assert tolerance or one["threshold_below"] == approx(1 / 6)
