"""Every method against the enumeration of vertices."""

import itertools
import os

import numpy as np
import pytest
from credal_oracles import expectation_range, flat, numbered, posterior_ranges, random_case, weighted_joints

import gmtool
from gmtool.credal import branching, hulls, relaxation
from gmtool.credal.ledger import Ledger
from gmtool.credal.methods import running
from gmtool.credal.problem import Conditioned
from gmtool.model.credal_network import CredalNetwork, vertex_rows
from gmtool.stream.job import Job

SEEDS = range(300 if os.environ.get("HYPOTHESIS_PROFILE") == "thorough" else 30)


def possible_cases(seeds=SEEDS, **shape):
    for seed in seeds:
        case = random_case(seed, **shape)
        if (joints := weighted_joints(case)).any():
            yield case, joints


def ask(case, **options):
    return gmtool.credal_bounds(case.network, evidence=case.evidence, likelihood=case.likelihood, **options)


@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("auto", {}),
        ("elimination", {}),
        ("ccm", {"members": 100}),
        ("branch-and-bound", {}),
        ("2u", {"binary": True, "polytree": True, "most_parents": 3, "nodes": 7}),
    ],
)
def test_an_exact_method_agrees_with_enumeration(method, shape, monkeypatch):
    monkeypatch.setattr(hulls, "_FEW", 4)
    for case, joints in possible_cases(**shape):
        answer = ask(case, method=method)
        assert answer.guarantee == "exact" and answer.bounds == answer.attained
        assert flat(answer.bounds) == pytest.approx(posterior_ranges(joints), abs=1e-9)


@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("ar", {"polytree": True}),
        ("ar-plus", {}),
        ("relaxation", {}),
        pytest.param("local-search", {"nodes": 3}, marks=pytest.mark.compiled),
        ("gradient", {"nodes": 3}),
        ("approx-lp", {"nodes": 3}),
    ],
)
def test_an_approximation_is_on_its_side_and_near(method, shape):
    misses = []
    for case, joints in possible_cases(SEEDS[: len(SEEDS) // 3], **shape):
        answer, truth = ask(case, method=method), posterior_ranges(joints)
        outer, inner = flat(answer.bounds), flat(answer.attained)
        assert (outer[:, 0] <= truth[:, 0] + 1e-9).all() and (outer[:, 1] >= truth[:, 1] - 1e-9).all()
        assert not (inner[:, 0] < truth[:, 0] - 1e-9).any() and not (inner[:, 1] > truth[:, 1] + 1e-9).any()
        misses.append(np.abs((outer if method in ("ar", "ar-plus", "relaxation") else inner) - truth).mean())
    assert np.mean(misses) < 0.08


def test_a_relaxation_that_drops_variables_stays_sound(monkeypatch):
    monkeypatch.setattr(relaxation, "MOST_ENTRIES", 1)
    for case, joints in possible_cases(nodes=6):
        excess = (flat(ask(case, method="relaxation").bounds) - posterior_ranges(joints)) * [-1, 1]
        assert excess.min() > -1e-9


@pytest.mark.parametrize("room", [0, 1000])
def test_inner_is_within_exact_and_exact_within_outer_at_every_step(room, monkeypatch):
    monkeypatch.setattr(branching, "_SLICE", 1)
    monkeypatch.setattr(branching, "_MOST_BRANCHES", room)
    open_steps = 0
    for case, joints in possible_cases(nodes=6):
        size, observed = case.sizes[0], {int(name): int(state) for name, state in case.evidence.items()}
        soft = [(int(name), weights) for name, weights in case.likelihood.items()]
        goals = np.r_[np.eye(size), -np.eye(size)]
        problem = Conditioned(case.network, observed, soft).problem((0,), goals)
        truth, ledger = np.array([expectation_range(joints, goal, [0])[1] for goal in goals]), Ledger(problem.goals)
        for _ in running("branch-and-bound", problem, ledger, Job()):
            assert (ledger.inner <= truth + 1e-9).all() and (ledger.outer >= truth - 1e-9).all()
            open_steps += bool(ledger.open_goals)
        assert not ledger.open_goals
    assert open_steps > 10


@pytest.mark.parametrize("method", ["auto", "elimination", "ccm", "approx-lp"])
def test_the_attaining_network_attains_its_bound(method):
    for number, (case, joints) in enumerate(possible_cases(SEEDS[: len(SEEDS) // 2], members=100)):
        function, end = np.random.default_rng(number).normal(size=case.sizes[1::-1]) * 50, number % 2
        answer = ask(case, expect={("1", "0"): function}, attain=["lower", "upper"][end], method=method)
        member = case._replace(tables=[table[None] for _, table in answer.attaining.factors])
        reached = expectation_range(weighted_joints(member), function, [1, 0])[0]
        assert reached == pytest.approx(answer.expectation["attained"][end], abs=1e-7)
        if method != "approx-lp":
            assert answer.expectation["bounds"] == pytest.approx(expectation_range(joints, function, [1, 0]), abs=1e-7)


@pytest.mark.parametrize("method", ["auto", "elimination", "ccm"])
def test_the_probability_of_the_evidence_and_whether_it_can_be_zero(method):
    for seed in SEEDS:
        case = random_case(seed, members=100)
        totals = (joints := weighted_joints(case)).reshape(len(joints), -1).sum(axis=1)
        answer = ask(case, of_evidence=True, method=method)
        assert answer.evidence_probability["bounds"] == pytest.approx([totals.min(), totals.max()], abs=1e-9)
        if case.evidence:
            assert answer.evidence_lower_probability == ("positive" if totals.min() else "zero")
        if not totals.any():
            with pytest.raises(gmtool.ImpossibleEvidence, match="upper probability zero"):
                ask(case, method=method)


def test_maximality_compares_states_within_each_member():
    sharper = 0
    for case, joints in possible_cases():
        for name, found in ask(case, undominated=True).undominated.items():
            unit = np.eye(case.sizes[int(name)])
            leads = np.array([[expectation_range(joints, a - b, [int(name)])[1] for b in unit] for a in unit])
            assert found["maximality"] == [str(state) for state in np.flatnonzero(leads.min(axis=1) > -1e-9)]
            assert set(found["maximality"]) <= set(found["interval_dominance"])
            sharper += found["maximality"] != found["interval_dominance"]
    assert sharper


@pytest.mark.parametrize("independence", ["strong", "epistemic"])
def test_single_points_give_the_precise_answer(independence):
    for case, _ in possible_cases():
        precise, conditions = case.network.skeleton, {"evidence": case.evidence, "likelihood": case.likelihood}
        wanted = [p for states in gmtool.infer(precise, **conditions).marginals.values() for p in states.values()]
        answer = gmtool.credal_bounds(precise, independence=independence, **conditions)
        assert answer.guarantee == "exact" and flat(answer.bounds) == pytest.approx(np.c_[wanted, wanted], abs=1e-8)


def test_epistemic_contains_strong_and_lies_within_the_relaxation():
    for case, joints in possible_cases(SEEDS[: len(SEEDS) // 2], extensive=False, nodes=4):
        exact, outer = (flat(ask(case, independence="epistemic", method=m).bounds) for m in ("auto", "relaxation"))
        assert ((exact - posterior_ranges(joints)) * [-1, 1]).min() > -1e-7
        assert ((outer - exact) * [-1, 1]).min() > -1e-7


def test_on_trees_the_epistemic_recursion_agrees_with_the_linear_program():
    for case, _ in possible_cases(SEEDS[: len(SEEDS) // 2], extensive=False, most_parents=1):
        tree, program = (ask(case, independence="epistemic", method=m) for m in ("epistemic-tree", "epistemic-lp"))
        assert tree.guarantee == "exact" and flat(tree.bounds) == pytest.approx(flat(program.bounds), abs=1e-7)


@pytest.mark.compiled
def test_hulls_and_branching_agree_on_chains_too_long_to_enumerate():
    random = np.random.default_rng(0)
    for size, length in itertools.product((3, 4), (4, 6)):
        rows = [[random.dirichlet(np.ones(size), 4) for _ in range(size if v else 1)] for v in range(length)]
        parents = [(), *((v,) for v in range(length - 1))]
        chain = CredalNetwork(numbered([size] * length), parents, [vertex_rows(own, size) for own in rows])
        asked = {"query": "1", "evidence": {length - 1: 0}}
        one, other = (gmtool.credal_bounds(chain, method=m, **asked) for m in ("elimination", "branch-and-bound"))
        assert flat(one.bounds) == pytest.approx(flat(other.bounds), abs=1e-9)


@pytest.mark.compiled
def test_vertices_that_act_alike_share_a_branch_and_no_bound_is_lost(monkeypatch):
    expand, shared = branching._Search._expand, []

    def noting(search, bound, path):
        shared.append(path is not None and len(path[1]) > 1)
        return expand(search, bound, path)

    monkeypatch.setattr(branching._Search, "_expand", noting)
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        ends = random.dirichlet(np.ones(3), (5, 2)).repeat(2, axis=1)  # each row has two pairs of near vertices
        rows = list(0.9 * ends + 0.1 * random.dirichlet(np.ones(3), (5, 4)))
        last = list(random.dirichlet(np.ones(2), (6, 1)))
        root = [random.dirichlet(np.ones(2), 2)]
        tables = [vertex_rows(root, 2), vertex_rows(rows[:2], 3), vertex_rows(rows[2:], 3), vertex_rows(last, 2)]
        network = CredalNetwork(numbered([2, 3, 3, 2]), [(), (0,), (1,), (0, 2)], tables)
        asked = {"query": "0", "evidence": {3: 0}}
        one, other = (gmtool.credal_bounds(network, method=m, **asked) for m in ("ccm", "branch-and-bound"))
        assert other.guarantee == "exact" and flat(one.bounds) == pytest.approx(flat(other.bounds), abs=1e-9)
    assert sum(shared) > 10
