from itertools import product
from pathlib import Path

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given

import gmtool
from gmtool.errors import GmtoolWarning
from gmtool.formats import noisy_max

SAMPLE = Path(__file__).parents[2].joinpath("sample_models/outage.xdsl").read_text()


def noisy_max_file(priors, strengths, rows):
    def states(count):
        return "".join(f'<state id="s{state}"/>' for state in range(count))

    def numbers(values):
        return " ".join(map(str, np.concatenate(values)))

    roots = (
        f'<cpt id="p{i}">{states(len(p))}<probabilities>{numbers([p])}</probabilities></cpt>'
        for i, p in enumerate(priors)
    )
    parents = " ".join(f"p{i}" for i in range(len(priors)))
    body = f"<parents>{parents}</parents><strengths>{numbers(strengths)}</strengths>"
    body += f"<parameters>{numbers(rows)}</parameters>"
    return f'<smile><nodes>{"".join(roots)}<noisymax id="child">{states(len(rows[0]))}{body}</noisymax></nodes></smile>'


@pytest.mark.parametrize("largest_table", [0, 10**6])
@given(seed=strategies.seeds)
def test_a_noisy_max_is_the_strongest_of_independent_effects(file, monkeypatch, largest_table, seed):
    monkeypatch.setattr(noisy_max, "_LARGEST_TABLE", largest_table)
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 4, 3)
    priors, strengths = [random.dirichlet([1] * size) for size in sizes], [random.permutation(size) for size in sizes]
    rows = random.dirichlet([1, 1, 1], sizes.sum() + 1)
    table = np.zeros([*sizes, 3])
    for states in np.ndindex(*sizes):
        drawn = [rows[sizes[:i].sum() + list(strengths[i]).index(state)] for i, state in enumerate(states)] + [rows[-1]]
        for levels in product(range(3), repeat=4):
            table[*states, min(levels)] += np.prod([row[level] for row, level in zip(drawn, levels, strict=True)])
    names = {f"p{i}": [f"s{s}" for s in range(size)] for i, size in enumerate(sizes)} | {"child": ["s0", "s1", "s2"]}
    tables = [*(([f"p{i}"], prior) for i, prior in enumerate(priors)), (list(names), table)]
    dense = gmtool.Network.from_tables("bayesian-network", names, tables)

    network = gmtool.read(file("m.xdsl", noisy_max_file(priors, strengths, rows)))

    assert len(network.variables) == (4 if largest_table else 5)
    assert network.graph.arcs == dense.graph.arcs
    marginals = gmtool.infer(network, evidence={"child": "s1"}).marginals
    assert list(marginals) == list(names)
    for name, states in oracles.posteriors(dense, {"child": "s1"}).items():
        assert marginals[name] == pytest.approx(states)
    best = gmtool.infer(network, "mpe")
    assert list(best.assignment) == list(names)
    assert best.log10_value == pytest.approx(oracles.log10(max(oracles.worlds(dense).values())))


def test_thirty_parents_stay_small_and_json_keeps_them_so(file, tmp_path):
    text = noisy_max_file([[0.1, 0.9]] * 30, [[0, 1]] * 30, [[0.5, 0.5], [0, 1]] * 30 + [[0, 1]])
    gmtool.convert(file("m.xdsl", text), tmp_path / "m.json")
    network = gmtool.read(tmp_path / "m.json")
    assert len(network.factors.values) < 400
    assert gmtool.info(network).facts["variables"] == 31
    assert gmtool.infer(network, query="child").marginals["child"]["s1"] == pytest.approx(0.95**30)
    with pytest.warns(GmtoolWarning, match="auxiliary"):
        gmtool.write(network, tmp_path / "m.xmlbif")


def test_a_deterministic_node():
    assert gmtool.read("sample_models/outage.xdsl").factors[3].table.tolist() == [[0, 1], [1, 0], [1, 0]]


def test_a_file_from_pyagrum_is_doubted(file):
    with pytest.warns(GmtoolWarning, match="parents reversed.*'site'"):
        gmtool.read(
            file("m.xdsl", SAMPLE.replace("</smile>", '<extensions><genie app="aGrUM 3"/></extensions></smile>'))
        )


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("deterministic", "equation", 19, "'pager' is a node of the kind <equation>"),
        ("rings quiet quiet", "rings quiet", 22, "2 resulting states, and needs 3"),
        ("rings quiet quiet", "rings quiet calm", 22, "no state 'calm'"),
        ("1 2 0 0 1", "1 1 0 0 1", 13, "each state of 'traffic' once"),
        ("0.6 0.35", "0.6 0.95", 17, "no distribution"),
        ('"failing"', '""', 9, "no id"),
        ("</nodes>", "</nodes><dynamic/>", 24, "dynamic"),
    ],
)
def test_a_fault_is_named_with_its_line(file, old, new, line, message):
    with pytest.raises(gmtool.InputError, match=f":{line}: .*{message}"):
        gmtool.read(file("m.xdsl", SAMPLE.replace(old, new)))
