"""Formulas and CNF files, against evaluating them in Python in every world."""

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool

GREENHOUSE = gmtool.read(strategies.SAMPLES / "greenhouse.bif")
WORLDS = [
    (dict(zip(GREENHOUSE.variables.numbers, w, strict=True)), float(p)) for w, p in oracles.worlds(GREENHOUSE).items()
]
CONNECTIVES = {
    "and": lambda a, b: a and b,
    "OR": lambda a, b: a or b,
    "xor": lambda a, b: a != b,
    "->": lambda a, b: not a or b,
    "<->": lambda a, b: a == b,
}
atoms = st.sampled_from(
    [
        *((f"{v.name}={s}", lambda w, v=v, s=s: w[v.name] == s) for v in GREENHOUSE.variables for s in v.states),
        ("pump != clogged", lambda w: w["pump"] != "clogged"),
        ("pump in {stopped, 'clogged'}", lambda w: w["pump"] != "working"),
        ("power", lambda w: w["power"] == "on"),
    ]
)


def _joined(one, word, other):
    return f"({one[0]} {word} {other[0]})", lambda world: CONNECTIVES[word](one[1](world), other[1](world))


formulas = st.recursive(
    atoms,
    lambda parts: (
        st.builds(_joined, parts, st.sampled_from(list(CONNECTIVES)), parts)
        | parts.map(lambda part: (f"not {part[0]}", lambda world: not part[1](world)))
    ),
    max_leaves=8,
)


@pytest.mark.parametrize("largest_table", [4, 256])
@given(constraint=formulas, event=formulas)
def test_constraints_and_formulas(monkeypatch, largest_table, constraint, event):
    monkeypatch.setattr("gmtool.model.circuit._LARGEST_TABLE", largest_table)
    allowed = [(world, weight) for world, weight in WORLDS if constraint[1](world)]
    total = sum(weight for _, weight in allowed)
    assert gmtool.infer(GREENHOUSE, "pr", constraint=constraint[0]).z == pytest.approx(total)
    if total:
        answer = gmtool.infer(GREENHOUSE, constraint=constraint[0], formula=event[0])
        assert answer.probability == pytest.approx(sum(weight for world, weight in allowed if event[1](world)) / total)
        best = gmtool.infer(GREENHOUSE, "mpe", constraint=constraint[0])
        assert constraint[1](best.assignment) and 10**best.log10_value == pytest.approx(max(w for _, w in allowed))


def test_and_binds_tighter_than_or_and_nesting_has_no_limit():
    one, other = "air=hot or soil=dry and not power", "(" * 3000 + "air=hot or (soil=dry and power=off)" + ")" * 3000
    assert gmtool.infer(GREENHOUSE, formula=one).probability == gmtool.infer(GREENHOUSE, formula=other).probability


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("air=hot or", "ends too soon"),
        ("air=hot soil=dry", "at 'soil=dry'"),
        ("air=warm", "no state"),
        ("air", "plainly true"),
    ],
)
def test_a_wrong_formula_is_refused(text, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.infer(GREENHOUSE, constraint=text)


@given(strategies.damaged(b"not (air=hot -> pump in {working, 'clogged'}) xor power", [" or ", "!="]))
def test_a_damaged_formula_is_read_or_cleanly_refused(data):
    try:
        assert 0 <= gmtool.infer(GREENHOUSE, "pr", constraint=data.decode(errors="replace")).z <= 1 + 1e-9
    except gmtool.InputError as error:
        assert error.cause


@given(strategies.seeds)
def test_a_cnf_counts_its_solutions(file, seed):
    random = np.random.default_rng(seed)
    clauses = [
        (random.integers(1, 13, size) * random.choice([-1, 1], size)).tolist() for size in random.integers(1, 14, 6)
    ]
    clauses.append(list(range(1, 13)))
    text = "c x\np cnf 13 7\n" + "".join(" ".join(map(str, clause)) + "\n 0\n" for clause in clauses) + "%\n0\n"
    worlds = np.indices([2] * 13).reshape(13, -1)
    holds = np.all([np.any([worlds[abs(n) - 1] == (n > 0) for n in clause], axis=0) for clause in clauses], axis=0)
    network = gmtool.read(file("f.cnf", text))
    assert gmtool.infer(network, "pr").z == pytest.approx(holds.sum())
    assert len(network.graph.names) == 13 and len(network.graph.links) == 66


def test_weights_in_a_cnf(file):
    path = file("f.cnf", "p cnf 2 1\nc p weight 1 0.3 0\nc p weight -1 0.7 0\n1 2 0")
    assert gmtool.infer(path, "pr").z == pytest.approx(0.3 * 2 + 0.7)


def test_a_cnf_constrains_a_model_by_the_meaning_of_its_states(file):
    by_file = gmtool.infer(GREENHOUSE, "pr", constraint_file=file("c.cnf", "p cnf 2 1\n1 -2 0"))
    assert by_file.z == pytest.approx(gmtool.infer(GREENHOUSE, "pr", constraint="heatwave=yes or power=off").z)
    with pytest.raises(gmtool.InputError, match=r"c\.cnf: 'pump' .* none is plainly true"):
        gmtool.infer(GREENHOUSE, constraint_file=file("c.cnf", "p cnf 3 1\n3 0"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 2 2\n1 2 0", "announces 2 clauses, but there are 1"),
        ("p cnf 2 1\n1 2", "no closing 0"),
        ("p cnf 2 1\n1 3 0", ":2: expected a variable's number, up to 2"),
        ("p cnf 1000000000000 0", ":1: there must be between"),
        ("p cnf 2 1\nc p show 1 0\n1 0", "projected"),
        ("p cnf 1 0\nc p weight 1 0.3 0", "-1 has none"),
    ],
)
def test_a_wrong_cnf_is_refused(file, text, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file("f.cnf", text))
