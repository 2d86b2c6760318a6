import csv
import math
import shlex
import sys

import oracles
import pytest
import strategies
from commands import refusal, run, strict_json
from hypothesis import given, strategies as st
from processes import descendants, disk_of, is_gone, started, until

import gmtool
from gmtool.batch.scoring import Judge
from gmtool.inference.problem import Task

pytestmark = pytest.mark.compiled


def shell(script, *words):
    return shlex.join(["sh", "-c", script, "sh", *map(str, words)])


def journal(folder):
    return [strict_json(line) for line in (folder / "journal.jsonl").read_text().splitlines()]


def test_limits_are_hard_and_each_ending_is_named(models, tmp_path):
    truth = models / "m0.uai.PR"
    solvers = {
        "anytime": shell('{ echo PR 99 -BEGIN-; tail -1 "$1"; echo -BEGIN-; } > "$RESULT"; sleep 600', truth),
        "<b>$crash$": shell("echo broken >&2; exit 4"),
        "garbage": shell("echo PR nan"),
        "hog": shlex.join([sys.executable, "-S", "-c", "import time; x = b'1' * (150 << 20); time.sleep(600)"]),
    }
    result = gmtool.bench(
        models / "m0.uai", "pr", solvers=solvers, time_limit=2, memory_limit="100M", jobs=2, output=tmp_path
    )
    assert [(one.run.status, one.run.ending, one.score) for one in result.runs] == [
        ("ok", "timeout", 100),
        ("no-answer", "failed", 0),
        ("invalid", "finished", 0),
        ("no-answer", "out-of-memory", 0),
    ]
    assert result.runs[1].run.detail == "it exited with status 4: broken"
    assert result.leaderboard[0].solver == "anytime"
    page = (tmp_path / "report.html").read_text()
    assert page.count('src="data:image/svg+xml') == 2
    assert "<b>" not in page and "http" not in page.split("base64")[0]


def test_a_corrupt_instance_fails_alone_and_names_are_not_commands(models, tmp_path):
    (models / "m1.uai").write_text("MARKOV")
    (models / "m2.uai").rename(models / "a b;$(touch x).uai")
    (models / "m3.uai.PR").write_text("PR\n-inf\n")
    arguments = "bench", models, "--task=pr", "--solver", "s=" + shell('test -f "$1" && echo PR 1', "{model}"), "--json"
    for _ in range(2):
        done = run(*arguments, "-o", tmp_path)
        answers = list(map(strict_json, done.stdout.splitlines()))
        assert done.returncode == 1 and "m1.uai" in done.stderr
        assert sorted(answer.get("status", "error") for answer in answers) == ["error", *["ok"] * 5]
        assert len(journal(tmp_path)) == 5


def test_a_killed_benchmark_resumes_without_loss_or_repeats(models, tmp_path):
    calls, gate, output = tmp_path / "calls", tmp_path / "gate", tmp_path / "out"
    script = 'case "$MODEL" in *m3.uai) test -d "$2" || { touch "$1/stuck"; sleep 600; };; esac; '
    script += 'echo >> "$1/calls"; echo PR 1'
    arguments = "bench", models, "--task=pr", "--solver", "s=" + shell(script, tmp_path, gate), "-o", output
    with started(*arguments) as process:
        until(lambda: (tmp_path / "stuck").exists() and len(journal(output)) == 3)
        assert "another benchmark" in refusal(*arguments)
        family = descendants(process)
    until(lambda: all(map(is_gone, family)))
    gate.mkdir()
    with (output / "journal.jsonl").open("a") as file:
        file.write('{"key": "torn')
    assert run(*arguments).returncode == 0
    assert len(calls.read_text()) == 6
    assert sorted(line["instance"] for line in journal(output)) == [f"m{seed}.uai" for seed in range(6)]
    assert len(list(csv.DictReader((output / "runs.csv").read_text().splitlines()))) == 6


def test_a_full_disk_leaves_a_journal_to_resume_from(models, tmp_path):
    arguments = "bench", models, "--task=pr", "--solver=s=echo PR 1", "-o", tmp_path
    assert "cannot write" in run(*arguments, preexec_fn=disk_of(2000)).stderr
    assert 0 < len(before := journal(tmp_path)) < 6
    assert run(*arguments).returncode == 0
    assert journal(tmp_path)[: len(before)] == before and len(journal(tmp_path)) == 6


def test_a_changed_instance_is_run_again_and_a_list_gives_references(models, tmp_path):
    (models / "cases.tsv").write_text("id\ttask\tmodel\treference\nfirst\tPR\tm0.uai\t1\nsecond\tMPE\tm1.uai\t-\n")
    settings = {"solvers": {"one": "echo PR 1"}, "methods": "exact", "output": tmp_path}
    assert [one.run.status for one in gmtool.bench(models, **settings).runs] == ["ok", "ok", "ok", "invalid"]
    (models / "m0.uai").write_text((models / "m5.uai").read_text())
    assert gmtool.bench(models, "pr", **settings).leaderboard[0][:3] == ("pr", "one", 100)
    assert len(journal(tmp_path)) == 6


@pytest.mark.parametrize(
    ("option", "message"),
    [("--solver=a=echo {modl}", "'model'"), ("--solver=a", "NAME=COMMAND"), ("--method=wbm", "no method")],
)
def test_wrong_solvers_are_refused(models, option, message):
    assert message in refusal("bench", models, option, status=2)


@given(strategies.networks(), st.data())
def test_assignments_are_valued_as_by_enumeration(network, data):
    names = data.draw(strategies.names_in(network))
    query = tuple(map(network.variables.number, names))
    states = [data.draw(st.integers(0, size - 1)) for size in network.factors.sizes.tolist()]
    world = tuple(variable.states[state] for variable, state in zip(network.variables, states, strict=True))
    weights = oracles.worlds(network)
    whole = f"MPE {len(states)} " + " ".join(map(str, states))
    part = f"MMAP {len(query)} " + " ".join(f"{variable} {states[variable]}" for variable in query)
    summed = oracles.summed_to(network, weights, names)[tuple(world[variable] for variable in query)]
    assert Judge(Task.MPE, network.factors, {}, ()).read(whole) == pytest.approx(
        oracles.log10(weights[world]), abs=1e-9
    )
    assert Judge(Task.MMAP, network.factors, {}, query).read(part) == pytest.approx(oracles.log10(summed), abs=1e-9)


def test_marginals_are_compared_over_the_free_variables():
    judge = Judge(Task.MAR, strategies.grid(1, 2).factors, {0: 1}, ())
    truth = judge.read("MAR 2 2 0 1 2 1 0")
    assert judge.distance(judge.read("MAR 2 2 1 0 2 1 0"), truth) == pytest.approx(0)
    assert judge.distance(judge.trivial(), truth) == pytest.approx(math.sqrt(1 - math.sqrt(0.5)))


@given(st.sampled_from(Task), st.lists(st.sampled_from([*"0112", "-1", "0.5", "nan", "1e999", "x", "-BEGIN-"])))
def test_any_result_is_read_or_refused(task, words):
    judge = Judge(task, strategies.grid(1, 2).factors, {0: 1}, (1,))
    try:
        answer = judge.read(" ".join([task.upper(), *words]))
    except gmtool.InputError as error:
        assert "result" in error.cause or "evidence" in error.cause
    else:
        assert math.isfinite(answer if task is not Task.MAR else answer.sum())


@pytest.mark.parametrize(
    ("row", "message"),
    [("PR\tm0.uai\t6,5", "neither a number"), ("PR\tm0.uai", "one cell"), ("RP\tm0.uai\t1", "no task")],
)
def test_a_wrong_list_is_refused_with_its_line(models, row, message):
    (models / "cases.tsv").write_text(f"task\tmodel\treference\n  \n{row}\n")
    with pytest.raises(gmtool.InputError, match=f"cases.tsv:3: .*{message}"):
        gmtool.bench(models)
