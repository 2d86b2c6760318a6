import math

import numpy as np
import oracles
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool

GREENHOUSE = "sample_models/greenhouse.bif"


@given(strategies.networks(kinds=["bayesian"]), st.data())
def test_an_intervention_is_the_truncated_product(network, data):
    number = data.draw(st.integers(0, len(network.variables) - 1))
    variable, names = network.variables[number], list(network.variables.numbers)
    tables = [([names[v] for v in scope], table) for scope, table in network.factors if scope[-1] != number]
    truncated = gmtool.Network.from_tables("markov-network", {v.name: v.states for v in network.variables}, tables)
    setting = {variable.name: variable.states[-1]}

    answer = gmtool.infer(network, do=setting)

    for name, states in oracles.posteriors(truncated, setting).items():
        assert answer.marginals[name] == pytest.approx(states)


def test_a_likelihood_weighs_the_states():
    network = gmtool.read(GREENHOUSE)
    weighted = oracles.dense_joint(network) * [0.2, 0.8]  # the last variable is the alarm
    answer = gmtool.infer(network, likelihood=["alarm=0.2,0.8"], query=["heatwave"])
    assert answer.marginals["heatwave"]["yes"] == pytest.approx(weighted[1].sum() / weighted.sum())
    assert answer.log10_z == pytest.approx(math.log10(weighted.sum()))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"evidence": {"pumb": "working"}}, gmtool.InputError, "no variable 'pumb'; did you mean 'pump'"),
        ({"evidence": {"pump": "workng"}}, gmtool.InputError, "did you mean 'working'"),
        ({"evidence": ["air=hot", "air=mild"]}, gmtool.InputError, "both 'hot' and 'mild'"),
        ({"evidence": ["air=hot"], "do": ["air=mild"]}, gmtool.InputError, "zero"),
        ({"evidence": ["power=off", "alarm=on"], "query": ["vents"]}, gmtool.ImpossibleEvidence, "zero"),
        ({"likelihood": {"air": [0, 0]}}, gmtool.ImpossibleEvidence, "zero"),
        ({"likelihood": {"air": [1, math.nan]}}, gmtool.InputError, "needs 2 numbers"),
        ({"likelihood": ["pump=1,2"]}, gmtool.InputError, "needs 3 numbers"),
        ({"evidence": ["air"]}, gmtool.UsageError, "VARIABLE=VALUE"),
        ({"task": "mmap"}, gmtool.UsageError, "needs a query"),
        ({"task": "map"}, gmtool.UsageError, "did you mean"),
        ({"task": "mpe", "query": ["air"]}, gmtool.UsageError, "mmap"),
        ({"joint": True}, gmtool.UsageError, "needs a query"),
        ({"best": 2}, gmtool.UsageError, "mpe and mmap"),
        ({"method": "exat"}, gmtool.UsageError, "did you mean 'exact'"),
        ({"memory_limit": "lots"}, gmtool.UsageError, "500M"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(options, error, message):
    with pytest.raises(error, match=message):
        gmtool.infer(GREENHOUSE, **options)


def test_names_may_hold_equals_signs():
    network = gmtool.Network.from_tables("markov-network", {"a=b": [">=1", "<1"]}, [])
    assert gmtool.infer(network, evidence=["a=b=>=1"]).evidence == {"a=b": ">=1"}


def test_the_files_beside_a_uai_model_are_used_unless_something_is_given():
    answer = gmtool.infer("sample_models/grid.uai", "mmap")
    assert (answer.evidence, list(answer.assignment)) == ({"4": "1"}, ["8", "0"])
    assert (answer.evidence_file, answer.query_file) == ("sample_models/grid.uai.evid", "sample_models/grid.uai.query")
    assert len(gmtool.infer("sample_models/grid.uai").marginals) == 9
    assert gmtool.infer("sample_models/grid.uai", evidence={"0": 0}).evidence == {"0": "0"}


def test_a_joint_beyond_the_limit_is_refused():
    network = strategies.grid(1, 30)
    with pytest.raises(gmtool.InputError, match="limit"):
        gmtool.infer(network, joint=True, query=network.variables.numbers)


def test_inference_leaves_the_model_as_it_was():
    network = strategies.markov_network(np.random.default_rng(3), 6, extreme=True)
    before = network.factors.values.copy()
    for task in ("mar", "mpe", "pr"):
        gmtool.infer(network, task)
    assert np.array_equal(network.factors.values, before)


def test_a_number_is_evidence_for_its_bin_and_case_decides_between_like_names():
    states = {"age": ["below_18", "from_18"], "gene": ["Aa", "aa", "x,age=1"]}
    network = gmtool.Network.from_tables("markov-network", states, [(["age", "gene"], [[1, 2, 3], [4, 5, 6]])])
    assert gmtool.infer(network, "pr", evidence={"age": 18, "gene": "aa"}).z == pytest.approx(5)
    assert gmtool.infer(network, "pr", evidence="gene=x,age=1").z == pytest.approx(9)
    with pytest.raises(gmtool.InputError, match="no state 'AA'"):
        gmtool.infer(network, evidence="gene=AA")
