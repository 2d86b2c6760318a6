"""Many cases of evidence from one plan, and one sum's slices shared out."""

import json
import math

import numpy as np
import oracles
import pytest
import strategies
from commands import run, strict_json
from hypothesis import given

import gmtool
from gmtool.api.infer import infer_cases
from gmtool.batch.executors import executor_for
from gmtool.inference import one_plan, sums
from gmtool.stream.budget import Budget


def assert_right(answer, network, evidence):
    z = sum(oracles.worlds(network, evidence).values())
    if not z and isinstance(answer, gmtool.GmtoolError):
        assert "zero" in str(answer)
        return
    assert answer.log10_z == pytest.approx(oracles.log10(z), abs=1e-9)
    if answer.task == "mar":
        for name, states in oracles.posteriors(network, evidence).items():
            assert answer.marginals[name] == pytest.approx(states, abs=1e-9)


@given(strategies.networks(), strategies.seeds)
def test_each_case_agrees_with_enumeration(tmp_path_factory, network, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("cases")
    (model := folder / "model.uai").write_text(strategies.as_uai(network))
    network, sizes = gmtool.read(model), network.factors.sizes
    chances = random.choice([0, 0.5, 1], len(sizes))
    cases = [
        {str(v): str(random.integers(n)) for v, n in enumerate(sizes) if random.random() < chances[v]} for _ in "abc"
    ]
    lines = [" ".join([str(len(case)), *(f"{v} {state}" for v, state in case.items())]) for case in cases]
    (folder / "model.uai.evid").write_text("\n".join(["3", *lines]))
    for task in ("mar", "pr"):
        for number, (answer, case) in enumerate(zip(infer_cases(model, task), cases, strict=True), start=1):
            assert answer.case == number
            assert_right(answer, network, case)


def test_one_plan_serves_every_case(file, monkeypatch):
    plans, schedule = [], sums.schedule
    for module in (one_plan, sums):
        monkeypatch.setattr(module, "schedule", lambda *a, **k: plans.append(a) or schedule(*a, **k))
    evidence = file("many.evid", "3\n1 0 1\n2 0 0 5 1\n2 0 1 7 0\n")
    answers = list(infer_cases("sample_models/grid.uai", evidence_file=evidence))
    assert [len(answer.evidence) for answer in answers] == [1, 2, 2]
    assert len(plans) == 1


@pytest.mark.parametrize("task", ["mar", "mpe"])
def test_a_bad_case_fails_alone(file, task):
    evidence = file("many.evid", "3\n1 0 1\n1 0 7\n1 1 0\n")
    done = run("infer", "sample_models/grid.uai", "--evidence-file", evidence, "--task", task, "--json")
    answers = list(map(strict_json, done.stdout.splitlines()))
    assert done.returncode == 1
    assert [(answer["case"], "error" in answer) for answer in answers] == [(1, False), (2, True), (3, False)]


@pytest.mark.compiled
def test_slices_in_workers_agree_with_enumeration(monkeypatch):
    with executor_for(2, None, Budget()) as executor:
        tasks, submit = [], executor.submit
        monkeypatch.setattr(executor, "submit", lambda *task: tasks.append(task) or submit(*task))
        for seed in range(30):
            network = strategies.markov_network(np.random.default_rng(seed), 6, zeros=0.1)
            if not math.isfinite(gmtool.infer(network, "pr").log10_z):
                continue
            with strategies.cramped(seed):
                for task in ("mar", "pr"):
                    assert_right(gmtool.infer(network, task, executor=executor), network, {})
    assert len(tasks) > 20


def test_a_json_list_holds_cases_by_name(file):
    cases = [{"leaves": "wilted"}, {"alarm": "on", "vents": "open"}]
    model = "sample_models/greenhouse.bif"
    answers = gmtool.infer_cases(model, "pr", evidence_file=file("cases.json", json.dumps(cases)))
    assert [one.z for one in answers] == pytest.approx([gmtool.infer(model, "pr", evidence=case).z for case in cases])
