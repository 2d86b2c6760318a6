import math
from statistics import NormalDist

import numpy as np
import pytest
from commands import ask, refusal
from hybrid_oracles import Dense, model, random_evidence, random_variables, switching_chain

import gmtool
from gmtool.errors import GmtoolWarning, ImpossibleEvidence, InputError, NoAnswer, UsageError

KILN = "sample_models/kiln.json"
CONSTRAINT = "d0=a or d1!=b"


def allows(states):
    return states["d0"] == "a" or states["d1"] != "b"


def assert_near(answer, dense, tolerance):
    assert answer.log10_z == pytest.approx(math.log10(dense.z), abs=tolerance)
    for name, mean in answer.means.items():
        spread = math.sqrt(abs(dense.variances[name]))
        assert mean == pytest.approx(dense.means[name], abs=tolerance * (1 + spread))
        assert answer.variances[name] == pytest.approx(dense.variances[name], rel=2 * tolerance, abs=1e-9)
    for name, shares in answer.marginals.items():
        assert shares == pytest.approx({state: dense.share(name, state) for state in shares}, abs=tolerance)


def random_case(file, seed):
    random = np.random.default_rng(seed)
    variables = random_variables(random, discrete=3 * (seed % 4 > 0))
    evidence = {name: value for name, value in random_evidence(random, variables).items() if name != "d0"}
    if seed % 2:
        return model(file, variables, constraints=[CONSTRAINT]), evidence, Dense(variables, evidence, allows)
    return model(file, variables), evidence, Dense(variables, evidence)


@pytest.mark.parametrize("seed", range(32))
def test_gaussian_answers_agree_with_the_dense_joint(file, seed):
    network, evidence, dense = random_case(file, seed)
    free = [name for name in dense.reals if name not in evidence]

    answer = gmtool.infer(network, evidence=evidence, quantile=[0.01, 0.6], interval=dict.fromkeys(free, (-1, 2)))
    joint = gmtool.infer(network, evidence=evidence, query=dense.reals, joint=True)

    assert answer.guarantee == "exact"
    assert_near(answer, dense, 1e-9)
    for name, interval in zip(free, answer.intervals or (), strict=True):
        assert [dense.below(name, value) for value in answer.quantiles[name].values()] == pytest.approx([0.01, 0.6])
        assert interval["probability"] == pytest.approx(dense.below(name, 2) - dense.below(name, -1))
    assert [list(row.values()) for row in joint.covariance.values()] == pytest.approx(dense.covariance, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_propagation_is_exact_where_one_cluster_holds_everything(file, seed):
    network, evidence, dense = random_case(file, seed)
    assert_near(gmtool.infer(network, evidence=evidence, method="ep"), dense, 1e-4)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(1, 8))
def test_importance_sampling_converges_however_poor_its_guide(file, seed):
    network, evidence, dense = random_case(file, seed)
    answer = gmtool.infer(network, evidence=evidence, method="rbis", samples=20_000, ibound=1, iterations=2)
    assert answer.guarantee == "estimate"
    assert_near(answer, dense, 0.04)


@pytest.mark.compiled
def test_estimates_on_a_switching_chain(file):
    variables, evidence = switching_chain(7, np.random.default_rng(0))
    network, dense = model(file, variables), Dense(variables, evidence)
    assert_near(gmtool.infer(network, evidence=evidence, method="ep", ibound=2), dense, 0.03)
    assert_near(gmtool.infer(network, evidence=evidence, method="rbis", ibound=2, samples=20_000), dense, 0.02)


@pytest.mark.compiled
def test_too_many_switches_are_estimated_and_the_constraints_hold(file):
    variables, evidence = switching_chain(40, np.random.default_rng(0))
    network = model(file, variables, constraints=["s3=a <-> s30=b"])
    answer = gmtool.infer(network, evidence=evidence, formula="s3=a and s30=a", samples=3000)
    assert (answer.guarantee, answer.probability) == ("estimate", 0)
    with pytest.raises(NoAnswer, match="mixture of"):
        gmtool.infer(network, evidence=evidence, method="exact")
    with pytest.warns(GmtoolWarning, match="weighted"):
        rows = gmtool.sample(network, 200, evidence=evidence, columns="s3,s30").data
    assert len(rows) == 200
    assert (rows.codes[0] != rows.codes[1]).all()


def test_unobserved_switches_need_not_be_combined(file):
    variables = {"x": {"mean": 3, "variance": 1}}
    for n in range(30):
        variables[f"s{n}"] = {"states": ["a", "b"], "table": [0.5, 0.5]}
        variables[f"y{n}"] = {"parents": [f"s{n}"], "weights": {"x": 1}, "variance": [1, 3]}
    answer = gmtool.infer(model(file, variables), query=[f"y{n}" for n in range(30)])
    assert (answer.guarantee, answer.means["y7"], answer.variances["y7"]) == ("exact", *map(pytest.approx, (3, 3)))


@pytest.mark.parametrize("tiny", [0, 1e-30, 1e-12])
def test_tiny_variances_and_large_means(file, tiny):
    variables = {
        "x": {"mean": 1e9, "variance": 1e12},
        "y": {"weights": {"x": 1}, "intercept": 5, "variance": 1e-6},
        "gap": {"weights": {"y": 1, "x": -1}, "variance": tiny},
        "copy": {"weights": {"x": 2}, "variance": tiny},
    }
    prior, posterior = (gmtool.infer(model(file, variables), evidence=seen) for seen in ({}, {"copy": 2e9 + 2}))
    for answer in (prior, posterior):
        assert answer.variances["gap"] == pytest.approx(1e-6 + tiny, rel=1e-9, abs=0)
        assert answer.means["gap"] == pytest.approx(5, abs=1e-5)
    assert posterior.means["y"] == pytest.approx(1e9 + 6, abs=1e-5)
    assert posterior.variances["x"] == pytest.approx(tiny / 4, rel=1e-6, abs=0)
    assert posterior.z == pytest.approx(NormalDist(0, 2e6).pdf(2))


def test_exact_equations_hold_within_rounding_or_are_impossible(file):
    free = {"mean": 0, "variance": 1}
    network = model(file, {"a": free, "b": free, "sum": {"weights": {"a": 1, "b": 1}, "variance": 0}})
    assert gmtool.infer(network, evidence={"a": 0.1, "b": 0.2, "sum": 0.3}).means["sum"] == 0.3
    with pytest.raises(ImpossibleEvidence, match="zero"):
        gmtool.infer(network, evidence={"a": 0.1, "b": 0.2, "sum": 0.31})
    assert gmtool.infer(network, "pr", evidence={"a": 0.1, "b": 0.2, "sum": 0.31}).z == 0


def test_a_point_mass_outweighs_any_density_unless_it_is_ruled_out(file):
    sky = {"states": ["dry", "wet"], "table": [0.6, 0.4]}
    network = model(file, {"sky": sky, "rain": {"parents": ["sky"], "mean": [0, 5], "variance": [0, 4]}})
    at_zero, prior = (
        gmtool.infer(network, evidence={"rain": 0}),
        gmtool.infer(network, quantile=[0.5], interval="rain=0,0"),
    )
    assert (at_zero.marginals["sky"]["dry"], at_zero.z) == pytest.approx((1, 0.6))
    assert (prior.quantiles["rain"]["0.5"], prior.intervals[0]["probability"]) == (0, pytest.approx(0.6))
    assert gmtool.infer(network, evidence={"rain": 1e-9}).marginals["sky"]["wet"] == 1
    ruled_out = gmtool.infer(network, evidence={"rain": 0}, constraint="sky=wet")
    assert ruled_out.z == pytest.approx(0.4 * NormalDist(5, 2).pdf(0))


def test_far_tails_do_not_underflow():
    answer = gmtool.infer(KILN, evidence={"heat": 9000}, constraint="fuel=gas", interval={"shrinkage": (250, None)})
    assert answer.marginals["damper"]["shut"] == 1
    assert answer.intervals[0]["probability"] == pytest.approx(math.erfc(10 / math.sqrt(2)) / 2, rel=1e-6, abs=0)


@pytest.mark.compiled
def test_a_long_chain(file):
    variables = {f"x{n}": {"weights": {f"x{n - 1}": 0.5} if n else {}, "variance": 0.75} for n in range(3000)}
    answer = gmtool.infer(model(file, variables), evidence={"x2999": 4})
    assert (answer.means["x2997"], answer.variances["x1000"], answer.means["x0"]) == pytest.approx((1, 1, 0))


def test_an_intervention_cuts_the_arcs_into_a_real_variable():
    answer = ask("infer", KILN, "--do", "heat=1000", "-e", "probe=worn")
    assert answer["marginals"]["fuel"]["gas"] == pytest.approx(0.7 / 0.88)
    assert (answer["means"]["reading"], answer["variances"]["reading"]) == pytest.approx((960, 625))
    assert "is real" in refusal("infer", KILN, "-e", "heat=hot")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"task": "mpe"}, UsageError, "--task mpe"),
        ({"quantile": [95]}, UsageError, "between 0 and 1"),
        ({"interval": "heat=2,1"}, UsageError, "the lower first"),
        ({"interval": "fuel=1,2"}, InputError, "discrete"),
        ({"method": "gibbs"}, UsageError, "no method"),
        ({"method": "exact", "samples": 5}, UsageError, "--samples"),
        ({"evidence": {"heat": math.nan}}, InputError, "needs a number"),
        ({"evidence": ["heat=1"], "do": ["heat=2"]}, InputError, "both"),
        ({"likelihood": ["heat=1"]}, InputError, "no likelihood"),
        ({"evidence": ["fuel=wood", "damper=shut"]}, ImpossibleEvidence, "zero"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        gmtool.infer(KILN, **options)


@pytest.mark.compiled
@pytest.mark.filterwarnings("ignore:these rows are weighted")
@pytest.mark.parametrize(("seed", "method"), [(0, "auto"), (1, "auto"), (2, "auto"), (3, "is-wmb"), (5, "auto")])
def test_samples_follow_the_posterior(file, seed, method):
    network, evidence, dense = random_case(file, seed)
    rows = gmtool.sample(network, 30_000, evidence=evidence, method=method).data
    spreads = np.sqrt(np.abs(np.diag(dense.covariance))) + 1e-6
    assert (np.abs(np.average(rows.reals, 1, rows.row_weights) - dense.mean) < 0.04 * spreads).all()
    assert (
        np.abs(np.cov(rows.reals, aweights=rows.row_weights) - dense.covariance) < 0.08 * np.outer(spreads, spreads)
    ).all()
    for number, (name, states, _) in enumerate(rows.variables):
        for state, count in zip(states, rows.counts([number]) if states else (), strict=True):
            assert count / rows.total == pytest.approx(dense.share(name, state), abs=0.02)


def test_a_constraint_joins_its_variables_in_the_graph():
    assert not gmtool.dsep(KILN, "fuel", "damper").separated
    assert gmtool.dsep(KILN, "reading", "shrinkage", given="heat").separated
    assert "±" in gmtool.draw(KILN, evidence={"reading": 1150})
    assert gmtool.info(KILN).facts["real_variables"] == 3


def test_propagation_leaves_evidence_on_a_point_mass_to_the_sampler(file):
    variables = '"s": {"states": ["a", "b"], "table": [0.3, 0.7]}, '
    variables += '"x": {"parents": ["s"], "mean": [0, 1], "sd": [0, 1]}'
    model = file("m.json", f'{{"gmtool": 1, "kind": "hybrid-network", "variables": {{{variables}}}}}')
    with pytest.raises(gmtool.NoAnswer, match="variance of zero"):
        gmtool.infer(model, evidence={"x": 0}, method="ep")
    assert gmtool.infer(model, evidence={"x": 0}, method="rbis", samples=4096).z == pytest.approx(0.3, abs=0.02)


def test_an_intervention_adds_nothing_to_the_density_under_propagation():
    asked = {"do": {"heat": 1200}, "evidence": {"reading": 1190}}
    exact, estimate = (gmtool.infer("sample_models/kiln.json", method=method, **asked) for method in ("exact", "ep"))
    assert estimate.z == pytest.approx(exact.z) and estimate.means == pytest.approx(exact.means)
