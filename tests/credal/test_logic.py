"""Probabilistic logic, against the linear program over all the worlds."""

from itertools import combinations, product

import numpy as np
import pytest
from commands import ask, refusal
from scipy.optimize import linprog

import gmtool
from gmtool.credal.logic.entailment import Inconsistent

BIRDS = "sample_models/birds.plog"
METHODS = ["decomposed-lp", "column-generation"]


class Worlds:
    """Random formulas, each with its truth in every world."""

    def __init__(self, random, atoms):
        self.random, self.atoms = random, np.array(list(product([False, True], repeat=atoms))).T
        self.declarations = [f"P(x{atom}) >= 0" for atom in range(atoms)]
        self.everywhere = np.ones(2**atoms, bool)

    def formula(self, size):
        if size == 1:
            atom = self.random.integers(len(self.atoms))
            return (f"x{atom}", self.atoms[atom]) if self.random.random() < 0.6 else (f"not x{atom}", ~self.atoms[atom])
        (one, left), (other, right) = self.formula(part := self.random.integers(1, size)), self.formula(size - part)
        truths = {"and": left & right, "or": left | right, "->": ~left | right, "xor": left ^ right}
        word = self.random.choice(list(truths))
        return f"({one} {word} {other})", truths[word]

    def conditional(self, size):
        (event, holds), (condition, given) = (self.formula(self.random.integers(1, n + 1)) for n in (size, 2))
        return (
            (f"{event} | {condition}", holds & given, given)
            if self.random.random() < 0.6
            else (event, holds, self.everywhere)
        )

    def statement(self, size, distribution):
        """Return a line that the distribution meets, and its two rows."""
        text, both, given = self.conditional(size)
        value = distribution @ both / (distribution @ given or 1)
        lower, upper = np.clip([value - 0.1 * self.random.random(), value + 0.1 * self.random.random()], 0, 1).round(6)
        return f"{lower} <= P({text}) <= {upper}", [lower * given - both, both - upper * given]


def least(costs, rows, given):
    rows = np.reshape(rows, (-1, len(given)))
    result = linprog(costs * 1.0, rows, np.zeros(len(rows)), [given * 1.0], [1])
    return result.fun if result.status == 0 else None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(9))
def test_bounds_equal_the_linear_program_over_all_worlds(file, seed, method):
    random, (atoms, size) = np.random.default_rng(seed), (10, 22) if seed % 6 == 0 else (6, 3)
    worlds, distribution = Worlds(random, atoms), random.dirichlet(np.full(2**atoms, 0.05))
    lines, rows = zip(*(worlds.statement(size, distribution) for _ in range(4 if size > 3 else 9)), strict=True)
    model = gmtool.read(file("random.plog", "\n".join([*lines, *worlds.declarations])))
    for text, both, given in (worlds.conditional(size) for _ in range(3)):
        if (lower := least(both, rows, given)) is None:
            with pytest.raises(gmtool.ImpossibleEvidence, match="zero"):
                gmtool.credal_bounds(model, query=text, method=method)
            continue
        answer = gmtool.credal_bounds(model, query=text, method=method)
        assert (answer.guarantee, answer.method) == ("exact", method)
        assert answer.bounds[text]["true"] == pytest.approx([lower, -least(-1.0 * both, rows, given)], abs=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_conflicting_subset_conflicts_and_is_minimal(file, method):
    sizes = []
    for seed in range(6):
        worlds = Worlds(random := np.random.default_rng(seed), 3)
        lines, rows = zip(*(worlds.statement(2, random.dirichlet([1] * 8)) for _ in range(30)), strict=True)
        with pytest.raises(Inconsistent) as refused:
            gmtool.credal_bounds(file("random.plog", "\n".join(lines)), method=method)
        subset = [rows[statement.line - 1] for statement in refused.value.statements]
        sizes.append(len(subset))
        assert least(worlds.everywhere, subset, worlds.everywhere) is None
        assert all(
            least(worlds.everywhere, fewer, worlds.everywhere) for fewer in combinations(subset, len(subset) - 1)
        )
    assert max(sizes) > 2


def test_the_sample_and_nilssons_modus_ponens(file):
    assert ask("credal-bounds", BIRDS)["bounds"]["flies | bird"]["true"] == [0.63, 0.855]
    answer = gmtool.credal_bounds(file("ponens.plog", "P(a) = 0.8\nP(a -> b) = 0.7"))
    assert answer.bounds["b"] == answer.attained["b"] == {"false": [0.3, 0.5], "true": [0.5, 0.7]}
    assert gmtool.credal_bounds(BIRDS, query="habitat", evidence={"penguin": "true"}).bounds["habitat"]["sea"] == [
        0.9,
        1,
    ]


def test_a_chain_of_200_atoms(file):
    model = file("chain.plog", "P(x0) = 1\n" + "".join(f"P(x{i + 1} | x{i}) >= 0.99\n" for i in range(199)))
    bounds = gmtool.credal_bounds(model, query=["x199", "x199 | x1"]).bounds
    assert bounds["x199"]["true"] == pytest.approx([0.99**199, 1])
    assert bounds["x199 | x1"]["true"] == pytest.approx([(0.9901 * 0.99**197 - 0.01) / 0.99, 1])


@pytest.mark.compiled
@pytest.mark.parametrize("seconds_for_elimination", [1, 0])
def test_a_graph_too_wide_to_decompose(file, monkeypatch, seconds_for_elimination):
    """Of 16 events that exclude each other, each with a chance of 0.02 or more, none has more than 0.7."""
    monkeypatch.setattr("gmtool.credal.logic.worlds._AT_ONCE", seconds_for_elimination)
    lines = [f"P(x{a} and x{b}) = 0" for a, b in combinations(range(16), 2)] + [f"P(x{a}) >= 0.02" for a in range(16)]
    answer = gmtool.credal_bounds(file("wide.plog", "\n".join(lines)), query="x0")
    assert (answer.method, answer.bounds["x0"]["true"]) == ("column-generation", pytest.approx([0.02, 0.7]))


def test_inconsistency_names_its_lines(file):
    model = file("wrong.plog", "P(a) >= 0.9\nP(c) = 0.5\nP(b | a) >= 0.9\nP(b) <= 0.5\nP(c | a) = ?")
    assert "minimal conflicting subset is lines 1, 3-4: 'P(a) >= 0.9', " in refusal("credal-bounds", model)


@pytest.mark.parametrize("length", [20, 40, 70])
def test_a_bound_that_needs_a_chance_below_the_tolerance_is_not_called_exact(file, length):
    """P(y | z) may be 0, but only if z is as rare as the end of the chain."""
    links = (f"P(x{n + 1} | x{n}) <= 0.5\nP(x{n + 1} | not x{n}) = 0\n" for n in range(length))
    answer = gmtool.credal_bounds(file("rare.plog", f"{''.join(links)}P(y | z, not x{length}) = 1"), query="y | z")
    assert answer.bounds["y | z"]["true"] == [0, 1]
    assert (answer.guarantee == "exact") == (answer.attained == answer.bounds)


def test_a_rare_condition_is_not_lost(file):
    model = file("rare.plog", "P(ill) = 1e-7\nP(positive | ill) = 0.9\nP(positive | not ill) = 1e-7\nP(ill | positive)")
    assert gmtool.credal_bounds(model).bounds["ill | positive"]["true"] == pytest.approx([0.9 / 1.8999999] * 2)


@pytest.mark.parametrize(
    "line",
    [
        "0.25<=P(a|b and c)<=0.5",
        "0.5 >= p( a | b , c ) >= .25  # reversed",
        "1/4 ≤ Pr(a | b AND c) ≤ 50 %;",
        "\tP('a' | (b) and c=true) ∈ [25%, 5e-1] // interval",
    ],
)
def test_a_statement_as_people_type_it(file, line):
    answer = gmtool.credal_bounds(file("typed.plog", f"\ufeff\r\n{line}\r\n"), query="P(a | b and c)")
    assert answer.bounds["a | b and c"]["true"] == [0.25, 0.5]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("P(a&b) = 0.5", "'&' is no connective"),
        ("P(!a) = 0.5", "'!' is no connective"),
        ("P(-a) = 0.5", "'-' is no connective"),
        ("P(a | true) = 0.5", "cannot be an atom"),
        ("P(a | b | c) = 0.5", "more than one"),
        ("P(a) > 0.5", "strict"),
        ("P(a) = 0,5", "cannot read the bounds"),
        ("P(a) = 70", "between 0 and 1"),
        ("P(a) = 1/0", "between 0 and 1"),
        ("P(a) = 1e-12", "cannot be told"),
        ("0.2 <= P(a) >= 0.5", "the same way"),
        ("0.7 <= P(a) <= 0.2", "above the upper"),
        ("P(a) <= P(b)", "only one"),
        ("P(colour=red) = 0.5", "add a line"),
        ("P(rian) = ?", "did you mean 'rain'"),
        ("rain -> wet", "cannot read"),
        ("colour in {red}", "at least two"),
    ],
)
def test_a_wrong_line_is_named(file, line, message):
    with pytest.raises(gmtool.InputError, match=f"wrong.plog:2: .*{message}"):
        gmtool.read(file("wrong.plog", f"P(rain) = 0.5\n{line}"))


def test_options_for_networks_are_refused():
    for options in ({"epsilon": 0}, {"undominated": True}, {"method": "2u"}, {"independence": "epistemic"}):
        with pytest.raises(gmtool.UsageError):
            gmtool.credal_bounds(BIRDS, **options)
