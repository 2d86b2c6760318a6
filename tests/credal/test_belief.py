"""Belief functions, against Dempster's rule on plain sets over the joint frame."""

import json
import math
from collections import defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from commands import ask, refusal
from oracles import posteriors
from strategies import bayesian_network

import gmtool
from gmtool import BeliefFunctions
from gmtool.api import belief_sources
from gmtool.credal.belief import algebra

ZADEH = "sample_models/zadeh.json"
EIGHTH = BeliefFunctions.of("abc", {"m": {"a": 0.3, "b, c": 0.2, "a, b": 0.1, "*": 0.4}})
RULES = ["dempster", "yager", "unnormalised"]


def conjunction(sources, frame):
    total = {frozenset(frame): 1.0}
    for source in sources:
        total, before = defaultdict(float), total
        for (one, mass), (other, weight) in product(before.items(), source):
            total[one & other] += mass * weight
    return defaultdict(float, total)


def by_rule(masses, frame, rule):
    conflict, kept = masses[frozenset()], defaultdict(float, {focal: m for focal, m in masses.items() if focal})
    kept[frozenset(frame)] += conflict * (rule == "yager")
    return {focal: mass / (sum(kept.values()) if rule == "dempster" else 1) for focal, mass in kept.items()}


def interval(masses, wanted):
    return [sum(m for s, m in masses.items() if s <= wanted), sum(m for s, m in masses.items() if s & wanted)]


def shown(answer, *keys):
    found = [answer.belief, answer.plausibility]
    for key in keys:
        found = [figures[key] for figures in found]
    return found


def written(file, kind, **parts):
    return file("model.json", json.dumps({"gmtool": 1, "kind": kind, **parts}))


def random_source(random, frame, count, share=0.6):
    sets = {frozenset(x for x in frame if random.random() < share) for _ in range(count)} - {frozenset()} | {
        frozenset(frame)
    }
    return list(zip(sorted(sets, key=sorted), random.dirichlet(np.ones(len(sets))).tolist(), strict=True))


def on_one_frame(random, size, sources, count, share=0.6):
    frame = [f"h{number}" for number in range(size)]
    drawn = [random_source(random, frame, count, share) for _ in range(sources)]
    return frame, drawn, BeliefFunctions.of(frame, {str(n): dict(source) for n, source in enumerate(drawn)})


def test_zadehs_doctors():
    answer = ask("belief", ZADEH)
    assert answer["conflict"] == 0.9999
    assert answer["belief"]["tumour"] == answer["plausibility"]["tumour"] == 1
    masses = {len(focal["set"]): focal["mass"] for focal in gmtool.belief(ZADEH, rule="yager").masses}
    assert masses == pytest.approx({1: 0.0001, 3: 0.9999})
    assert gmtool.belief(ZADEH, rule="unnormalised").masses[0] == {"set": [], "mass": 0.9999}


def test_the_two_conditionings():
    assert shown(gmtool.belief(EIGHTH, query="a, b"), "a, b") == pytest.approx([0.4, 1])
    assert list(gmtool.belief(EIGHTH).pignistic.values()) == pytest.approx([29 / 60, 17 / 60, 14 / 60])
    assert shown(gmtool.belief(EIGHTH, given="a, b"), "a") == pytest.approx([0.3, 0.8])
    assert shown(gmtool.belief(EIGHTH, given="a, b", conditioning="bayes"), "a") == pytest.approx([0.3, 1])


def test_total_conflict_and_wrong_sums_are_clear_errors(file):
    model = written(file, "belief-functions", frame=["a", "b"], sources={"one": {"a": 1}, "two": {"b": 1}})
    assert "total conflict" in refusal("belief", model)
    assert shown(gmtool.belief(model, rule="yager"), "a") == [0, 1]
    assert gmtool.belief(model, rule="unnormalised").masses == [{"set": [], "mass": 1}]
    assert shown(gmtool.belief(model, discount=0.5), "a") == pytest.approx([1 / 3, 2 / 3])
    model = written(file, "belief-functions", frame=["a", "b"], sources={"one": {"a": 0.5, "b": 0.4}})
    assert "in the source 'one': the masses sum to 0.9, not 1" in refusal("belief", model)


@pytest.mark.parametrize("seed", range(18))
def test_combination_on_one_frame(seed, monkeypatch):
    monkeypatch.setattr(algebra, "_FIRST_WORDS", 8)  # so that the tally must grow
    random, rule = np.random.default_rng(seed), RULES[seed % 3]
    frame, sources, model = on_one_frame(random, [3, 6, 64, 130][seed % 4], 3, 4)
    sources[1] = [*((focal, 0.7 * mass) for focal, mass in sources[1]), (frozenset(frame), 0.3)]
    masses = by_rule(raw := conjunction(sources, frame), frame, rule)
    answer = gmtool.belief(model, rule=rule, discount={"1": 0.3}, masses=1000)
    assert answer.conflict == pytest.approx(raw[frozenset()])
    assert {frozenset(focal["set"]): focal["mass"] for focal in answer.masses if focal["set"]} == pytest.approx(masses)
    for name in frame:
        assert shown(answer, name) == pytest.approx(interval(masses, {name}))
        share = sum(mass / len(focal) for focal, mass in masses.items() if name in focal)
        assert answer.pignistic[name] == pytest.approx(share / sum(masses.values()))
    answer = gmtool.belief(model, rule=rule, discount=["1=0.3"], query=(text := ",".join(frame[1:])))
    assert shown(answer, text) == pytest.approx(interval(masses, set(frame[1:])))


@pytest.mark.parametrize("seed", range(15))
def test_bayes_conditioning_is_the_envelope_of_the_compatible_probabilities(seed):
    frame, (source,), model = on_one_frame(np.random.default_rng(seed), 4, 1, 4, 0.4)
    given, ratios = frame[:3], []
    for choice in product(*(focal for focal, _ in source)):  # each vertex gives a set's mass to one of its members
        chances = [sum(mass for (_, mass), own in zip(source, choice, strict=True) if own == name) for name in given]
        ratios += [np.divide(chances, sum(chances))] if sum(chances) else []
    answer = gmtool.belief(model, given=", ".join(given), conditioning="bayes")
    assert [shown(answer, name) for name in given] == pytest.approx(
        np.transpose([np.min(ratios, 0), np.max(ratios, 0)])
    )


def test_a_capacity_that_is_no_belief_function(file):
    """Its members are those with at most one half for each hypothesis, and its Möbius mass on the frame is -1/2."""
    capacity = {"a, b": 0.5, "a, c": 0.5, "b, c": 0.5}
    model = written(file, "belief-functions", frame=list("abc"), capacity=capacity)
    assert shown(gmtool.belief(model), "a") == [0, 0.5]
    assert shown(gmtool.belief(model, given="a, b"), "a") == [0.5, 0.5]
    assert shown(gmtool.belief(model, given="a, b", conditioning="bayes"), "a") == [0, 1]
    gmtool.convert(model, copy := model.with_name("copy.json"))
    assert gmtool.read(copy).typed == capacity
    with pytest.raises(gmtool.InputError, match="not 2-monotone: 'a, c' and 'b, c'"):
        gmtool.read(written(file, "belief-functions", frame=list("abc"), capacity=capacity | {"a, c": 0.6}))


@pytest.mark.parametrize("seed", range(8))
def test_a_belief_function_gives_the_same_answers_as_a_capacity(file, seed):
    frame, (source,), model = on_one_frame(np.random.default_rng(seed), 4, 1, 4, 0.4)
    sets = [own for size in (1, 2, 3) for own in combinations(frame, size)]
    lower = {", ".join(own): interval(dict(source), set(own))[0] for own in sets}
    options = {"given": "h0, h1, h2", "conditioning": ["dempster", "bayes"][seed % 2], "query": list(lower)}
    answer = gmtool.belief(written(file, "belief-functions", frame=frame, capacity=lower), **options)
    assert shown(answer) == list(map(pytest.approx, shown(gmtool.belief(model, **options))))


def test_masses_below_the_smallest_float_still_count():
    sources = {f"{name}{n}": {name: 0.999, "*": 0.001} for name in "ab" for n in range(150)}
    answer = gmtool.belief(BeliefFunctions.of("ab", sources))
    assert answer.belief == pytest.approx({"a": 0.5, "b": 0.5})
    assert answer.log10_agreement == pytest.approx(math.log10(2) - 450)


def random_network(random, file, count=4):
    """Return the file, the joint frame, and the sources on it."""
    states = {f"v{v}": list(range(random.integers(2, 4))) for v in range(count)}
    frame, typed, sources = list(product(*states.values())), {}, []
    for number in range(count):
        scope = random.permutation(count)[: random.integers(1, 4)]
        source = random_source(random, list(product(*(states[f"v{v}"] for v in scope))), 2)
        typed[str(number)] = {
            " or ".join(" and ".join(f"v{v}={s}" for v, s in zip(scope, own, strict=True)) for own in focal): mass
            for focal, mass in source
        }
        sources.append([(frozenset(w for w in frame if tuple(w[v] for v in scope) in s), m) for s, m in source])
    return gmtool.read(written(file, "belief-network", variables=states, sources=typed)), frame, sources


@pytest.mark.parametrize("seed", range(18))
def test_local_propagation_equals_combination_on_the_joint_frame(file, seed):
    model, frame, sources = random_network(np.random.default_rng(seed), file)
    rule, observed = RULES[seed % 3], [(frozenset(world for world in frame if world[3] == 1), 1)]
    masses = by_rule(raw := conjunction([*sources, observed], frame), frame, rule)
    answer = gmtool.belief(model, rule=rule, evidence={"v3": 1})
    assert answer.conflict == pytest.approx(raw[frozenset()])
    for variable, state in product(range(4), range(2)):
        wanted = {world for world in frame if world[variable] == state}
        assert shown(answer, f"v{variable}", str(state)) == pytest.approx(interval(masses, wanted))
    given, wanted = (frozenset(world for world in frame if world[0] == 0 or world[v] == 1) for v in (1, 2))
    masses = by_rule(conjunction([masses.items(), [(given, 1)]], frame), frame, rule.replace("yager", "dempster"))
    answer = gmtool.belief(model, rule=rule, evidence={"v3": 1}, given="v0=0 or v1=1", query="v0=0 or v2=1")
    assert shown(answer, "v0=0 or v2=1", "true") == pytest.approx(interval(masses, wanted))


@pytest.mark.parametrize("seed", range(10))
def test_bayesian_masses_give_the_bayesian_networks_answer(file, seed):
    network, sources = bayesian_network(np.random.default_rng(seed), 5), {}
    names = [(variable.name, variable.states) for variable in network.variables]
    for scope, table in network.factors:
        sources[names[scope[-1]][0]] = {
            " and ".join(f"{names[v][0]}={names[v][1][s]}" for v, s in zip(scope, cell, strict=True)): mass
            for cell, mass in np.ndenumerate(table / table.sum())
        }
    evidence = {names[-1][0]: names[-1][1][0]}
    answer = gmtool.belief(written(file, "belief-network", variables=dict(names), sources=sources), evidence=evidence)
    for name, marginal in posteriors(network, evidence).items():
        assert [answer.belief[name], answer.plausibility[name], answer.pignistic[name]] == [pytest.approx(marginal)] * 3


@pytest.mark.parametrize("seed", range(30))
def test_a_hierarchy_equals_combination_on_its_leaves(file, seed):
    random, rule, count = np.random.default_rng(seed), RULES[seed % 3], 9
    parents = [random.integers(-(seed % 2), node) if node else -1 for node in range(count)]
    children = {node: [child for child in range(count) if parents[child] == node] for node in range(count)}
    leaves = {}
    for node in reversed(range(count)):
        leaves[node] = frozenset().union(*map(leaves.get, children[node])) or frozenset([node])
    frame, typed, sources = frozenset().union(*leaves.values()), {}, []
    for number, node in enumerate(random.integers(count, size=7)):
        pro, contra, unknown = random.dirichlet([1, 1, 1]) if number else (0.4, 0, 0.6)
        typed[str(number)] = {f"h{node}": pro, f"not h{node}": contra, "*": unknown}
        sources.append([(leaves[node], 0.9 * pro), (frame - leaves[node], 0.9 * contra), (frame, 0.9 * unknown + 0.1)])
    hypotheses = {f"h{node}": [f"h{child}" for child in own] for node, own in children.items()}
    model = gmtool.read(written(file, "belief-hierarchy", hypotheses=hypotheses, sources=typed))
    answer, raw = gmtool.belief(model, rule=rule, discount=0.1), conjunction(sources, frame)
    assert answer.conflict == pytest.approx(raw[frozenset()])
    for node in range(count):
        assert shown(answer, f"h{node}") == pytest.approx(interval(by_rule(raw, frame, rule), leaves[node]))
    masses = by_rule(conjunction([*sources, [(leaves[1], 1)]], frame), frame, "dempster")
    answer = gmtool.belief(model, discount=0.1, given="h1", query="not h8")
    assert shown(answer, "not h8") == pytest.approx(interval(masses, frame - leaves[8]))


def test_a_deep_hierarchy_needs_no_recursion(file):
    hypotheses = {f"h{n}": [f"h{n + 1}", f"leaf{n}"] for n in range(2000)}
    sources = {str(n): {f"not leaf{n}": 0.999, "*": 0.001} for n in range(2000)}
    answer = gmtool.belief(written(file, "belief-hierarchy", hypotheses=hypotheses, sources=sources))
    assert (answer.conflict, shown(answer, "h2000")) == (0, pytest.approx([0.999**2000, 1]))


def assert_within_the_error(estimate, exact, names):
    assert estimate.guarantee == "estimate"
    assert 0 < estimate.standard_error < 0.02
    for keys in names:
        assert shown(estimate, *keys) == pytest.approx(shown(exact, *keys), abs=4 * estimate.standard_error)
    assert estimate.conflict == pytest.approx(exact.conflict, abs=4 * estimate.standard_error)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_monte_carlo_is_within_its_error(file, seed):
    random, options = np.random.default_rng(seed), {"method": "monte-carlo", "samples": 4096, "rule": RULES[seed]}
    frame, _, model = on_one_frame(random, 6, 5, 4)
    assert_within_the_error(gmtool.belief(model, **options), gmtool.belief(model, rule=RULES[seed]), zip(frame))
    model, _, _ = random_network(random, file)
    states = [(f"v{variable}", "0") for variable in range(4)]
    assert_within_the_error(gmtool.belief(model, **options), gmtool.belief(model, rule=RULES[seed]), states)


@pytest.mark.compiled
def test_auto_samples_when_focal_sets_explode_however_great_the_conflict(monkeypatch):
    frame, _, model = on_one_frame(np.random.default_rng(0), 8, 60, 6)
    exact = gmtool.belief(model)
    monkeypatch.setattr(belief_sources, "_PAIRS_PER_SECOND", 10)
    estimate = gmtool.belief(model, samples=4096)
    assert estimate.log10_agreement == pytest.approx(exact.log10_agreement, abs=0.02) and exact.log10_agreement < -6
    assert_within_the_error(estimate, exact, zip(frame))
    assert gmtool.belief(model, samples=4096).belief == estimate.belief


def rule_base(file, rules, facts):
    typed = [{"if": premise, "then": conclusion, "factor": factor} for premise, conclusion, factor in rules]
    return written(file, "certainty-factors", rules=typed, facts=facts)


def test_certainty_factors_chain_forward():
    certainty = ask("belief", "sample_models/houseplant.json")["certainty"]
    assert certainty["overwatered"] == pytest.approx(0.48 + 0.3 - 0.48 * 0.3)
    assert certainty["root_rot"] == pytest.approx((0.7 * 0.636 - 0.2) / (1 - 0.2))
    answer = gmtool.belief("sample_models/houseplant.json", evidence=["soil=wet=0.2", "mould"])
    assert (answer.certainty["overwatered"], [firing["rule"] for firing in answer.fired]) == (0.6, [2, 3, 4])


@pytest.mark.parametrize("seed", range(10))
def test_certainty_factors_combine_as_in_mycin_in_any_order(file, seed):
    factors, total = np.random.default_rng(seed).uniform(-1, 1, 5).tolist(), 0
    for x in reversed(factors):
        total = total + x - total * abs(x) if total * x >= 0 else (total + x) / (1 - min(abs(total), abs(x)))
    model = rule_base(file, [("not a", "b", factor) for factor in factors], {"a": -1})
    assert gmtool.belief(model).certainty["b"] == pytest.approx(total)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([("a", "b", 1), ("a", "b", -1)], "total conflict"),
        ([("a", "b", 1), ("b", "a", 0.5)], "cycle"),
        ([("a", "b", 80)], "between -1 and 1"),
        ([("a", "not b", 0.5)], "one proposition"),
        ([("a -> c", "b", 0.5)], "may use only"),
        ([("c", "b", 0.5)], "no rule mentions 'a'"),
    ],
)
def test_a_wrong_rule_base_is_refused(file, rules, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.belief(rule_base(file, rules, {"a": 1}))


@pytest.mark.parametrize(
    ("kind", "parts", "masses", "message"),
    [
        ("belief-functions", {"frame": ["car", "van"]}, {"cra": 1}, "did you mean 'car'"),
        ("belief-functions", {"frame": ["a", "b"]}, {"a, b": 0.5, "*": 0.5}, "the same set"),
        ("belief-functions", {"frame": ["a", "b"]}, {"a": 1.5, "b": -0.5}, "between 0 and 1"),
        ("belief-functions", {"frame": ["a,b"]}, {"*": 1}, "no comma"),
        ("belief-functions", {"frame": ["a"], "discounts": {"t": 0.1}}, {"*": 1}, "no source 't'"),
        ("belief-network", {"variables": {"a": [0, 1]}}, {"a and not a": 1}, "can never hold"),
        (
            "belief-network",
            {"variables": {str(v): [0, 1] for v in range(30)}},
            {" or ".join(map(str, range(30))): 1},
            "at most",
        ),
        ("belief-hierarchy", {"hypotheses": {"a": ["b", "c"]}}, {"b": 0.5, "c": 0.5}, "about one hypothesis"),
        ("belief-hierarchy", {"hypotheses": {"a": ["c"], "b": ["c"]}}, {"*": 1}, "one parent"),
        ("belief-hierarchy", {"hypotheses": {"a": ["b"], "b": ["a"]}}, {"*": 1}, "cycle"),
    ],
)
def test_a_wrong_model_is_refused(file, kind, parts, masses, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(written(file, kind, sources={"s": masses}, **parts))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("zadeh", {"evidence": ["a=b"]}),
        ("zadeh", {"conditioning": "bayes"}),
        ("zadeh", {"rule": "smets"}),
        ("zadeh", {"discount": "much"}),
        ("shipment", {"masses": 3}),
        ("faults", {"method": "monte-carlo"}),
        ("faults", {"given": "fuel", "conditioning": "bayes"}),
        ("houseplant", {"rule": "yager"}),
    ],
)
def test_options_that_do_not_apply_are_refused(model, options):
    with pytest.raises(gmtool.UsageError):
        gmtool.belief(f"sample_models/{model}.json", **options)
