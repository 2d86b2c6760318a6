"""Qualitative networks, against the numbers of networks that fit them."""

import json
from itertools import product

import numpy as np
import pytest
from commands import ask, refusal
from oracles import dense_joint

import gmtool
from gmtool.model.network import Network

DAMP = "sample_models/damp.json"


def signed_network(random, count, most_states):
    """Mostly monotone tables, of several shapes and often extreme, since that is where a wrong sign would show."""
    sizes = random.integers(2, most_states + 1, count)
    tables = []
    for child in range(count):
        parents = random.permutation(child)[: random.choice(4, p=[0.05, 0.35, 0.4, 0.2])]
        shape = [*sizes[parents], sizes[child] - 1]
        if random.random() < 0.3 and sizes[child] == 2:  # a noisy OR
            at_least = np.full(shape, random.random())
            for axis, size in enumerate(shape[:-1]):
                at_least = at_least * np.sort(random.random(size))[::-1].reshape(-1, *[1] * (len(shape) - axis - 1))
            at_least = 1 - at_least
        else:
            at_least = np.sort(random.beta(*[random.choice([0.3, 1])] * 2, shape) * 0.998 + 0.001)[..., ::-1]
            for axis in range(len(parents)):
                at_least = np.sort(at_least, axis) if random.random() < 0.95 else at_least
        at_least = np.flip(at_least, np.flatnonzero(random.random(len(parents)) < 0.3))
        ends = np.ones([*shape[:-1], 1])
        tables.append(([f"v{v}" for v in (*parents, child)], -np.diff(np.concatenate([ends, at_least, 0 * ends], -1))))
    return Network.from_tables("bayesian-network", {f"v{v}": range(n) for v, n in enumerate(sizes)}, tables)


def chances_of_at_least(network, observed, settings):
    joint = dense_joint(network.intervened(settings))
    for variable, state in observed.items():
        np.moveaxis(joint, variable, 0)[np.arange(joint.shape[variable]) != state] = 0
    marginals = (np.moveaxis(joint, v, 0).reshape(size, -1).sum(axis=1) for v, size in enumerate(joint.shape))
    return [np.cumsum(marginal[::-1]) / joint.sum() for marginal in marginals]


def signs_that_held(seed, count=6):
    random = np.random.default_rng(seed)
    network = signed_network(random, count, 2 + seed % 2)
    steps = [(int(v), int(random.integers(network.factors.sizes[v]))) for v in random.permutation(count)[:3]]
    cut = int(seed % 5 == 0)
    do, evidence = ({f"v{v}": state for v, state in part} for part in (steps[:cut], steps[cut:]))
    answer = gmtool.infer(network, signs=True, do=do, evidence=evidence)
    chances = [chances_of_at_least(network, dict(steps[cut:n]), dict(steps[:n][:cut])) for n in range(4)]
    claims = [(effect["signs"], at, at + 1) for at, effect in enumerate(answer.effects)] + [(answer.signs, 0, 3)]
    for signs, before, after in claims:
        for name, sign in signs.items():
            change = chances[after][int(name[1:])] - chances[before][int(name[1:])]
            assert sign in "+?" or change.max() < 1e-11, (seed, name, after)
            assert sign in "-?" or change.min() > -1e-11, (seed, name, after)
            yield sign


def test_a_propagated_sign_never_contradicts_a_network_that_fits_the_signs():
    signs = [sign for seed in range(250) for sign in signs_that_held(seed)]
    assert min(signs.count("+"), signs.count("-"), signs.count("0")) > 150


def test_a_second_cause_is_explained_away():
    answer = ask("infer", DAMP, "-e", "stain=yes", "-e", "storm=yes")
    assert [effect["signs"]["pipe_leak"] for effect in answer["effects"]] == ["+", "-"]
    assert answer["signs"] == {"old_pipes": "?", "roof_leak": "+", "pipe_leak": "?", "pressure": "?"}
    assert gmtool.infer(DAMP, evidence={"storm": "yes"}).signs["pipe_leak"] == "0"
    assert gmtool.infer(DAMP, evidence=["stain=no", "storm=yes"]).signs["pipe_leak"] == "-"


def test_an_intervention_says_nothing_of_causes_and_a_middle_state_has_no_direction():
    signs = gmtool.infer(DAMP, do={"pipe_leak": "yes"}).signs
    assert (signs["old_pipes"], signs["stain"], signs["pressure"]) == ("0", "+", "-")
    assert gmtool.infer(DAMP, evidence={"pressure": "normal"}).signs["pipe_leak"] == "?"


def typed(file, variables):
    return file("signs.json", json.dumps({"gmtool": 1, "kind": "qualitative-network", "variables": variables}))


def test_a_trade_off_is_ambiguous_but_a_trail_does_not_come_back_through_one(file):
    parents = {"a": {}, "b": {"a": "+"}, "c": {"a": "-"}, "d": {"b": "+", "c": "+"}, "e": {"d": "+"}, "f": {"d": "-"}}
    model = typed(file, {name: {"parents": own} for name, own in parents.items()})
    assert gmtool.infer(model, evidence={"a": "yes"}).signs["d"] == "?"
    assert gmtool.infer(model, evidence={"e": "yes"}).signs["f"] == "-"


def test_the_signs_of_a_noisy_or_whose_true_states_come_first():
    off = [0.9 * 0.2**a * 0.4**b * 0.7**c for a, b, c in product((1, 0), repeat=3)]
    table = np.transpose([1 - np.array(off), off]).reshape(2, 2, 2, 2)
    tables = [*(([name], [0.3, 0.7]) for name in "abc"), (list("abcd"), table)]
    answer = gmtool.infer(
        Network.from_tables("bayesian-network", dict.fromkeys("abcd", ("yes", "no")), tables), signs=True
    )
    assert set(answer.highest.values()) == {"yes"}
    assert [influence["sign"] for influence in answer.influences] == ["+"] * 3
    assert [(s["additive"], s["product"]) for s in answer.synergies] == [("-", {"no": "0", "yes": "-"})] * 3


def test_extracted_signs_can_be_written_and_give_the_same_answer(tmp_path):
    evidence = {"leaves": "wilted", "heatwave": "yes"}
    numeric = gmtool.infer("sample_models/greenhouse.bif", signs=True, evidence=evidence)
    gmtool.write(numeric.network, tmp_path / "signs.json")
    again = gmtool.infer(tmp_path / "signs.json", evidence=evidence)
    assert (again.effects, again.synergies) == (numeric.effects, numeric.synergies)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"a": {"parents": {"b": "+"}}, "b": {"parents": {"a": "+"}}}, "cycle"),
        ({"a": {"parents": {"z": "+"}}}, "no variable 'z'"),
        ({"a": {}, "b": {"parents": {"a": "up"}}}, "Invalid enum value 'up'"),
        ({"a": {"states": ["yes", "no"]}}, "from low to high"),
        (
            {"a": {}, "b": {}, "c": {"parents": {"a": "+"}, "synergies": [{"between": ["a", "b"]}]}},
            "two of its parents",
        ),
        ({}, "between 1 and"),
    ],
)
def test_a_wrong_network_is_refused(file, variables, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(typed(file, variables))


def test_what_signs_cannot_answer_is_refused(file):
    assert "--task mpe does not go with" in refusal("infer", DAMP, "--task", "mpe", status=2)
    with pytest.raises(gmtool.UsageError, match="needs a Bayesian network"):
        gmtool.infer("sample_models/grid.uai", signs=True)
    with pytest.raises(gmtool.ImpossibleEvidence):
        gmtool.infer("sample_models/lawn.json", signs=True, evidence=["rain=no", "hose=off", "grass=wet"])
    with pytest.raises(gmtool.InputError, match="2 cases"):
        list(gmtool.infer_cases(DAMP, evidence_file=file("cases.evid", "2\n1 0 0\n1 0 1\n")))
