import numpy as np
import pytest
from commands import ask, refusal, run

import gmtool
from gmtool.decision.portrait import facts, picture

PRESS, COURIER = "sample_models/press.mdp", "sample_models/courier/courier.tra"


def test_an_infinite_value_is_a_string():
    answer = ask("solve-mdp", COURIER, "--objective=total", "--goal=delivered", "--minimize")
    assert (answer["lower"], answer["value"], answer["upper"]) == ("inf",) * 3


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        ([COURIER, "--goal=deliverd"], "did you mean 'delivered'", 1),
        ([PRESS, "--discount=1"], "--horizon", 1),
        (["sample_models/orchard.json", "--method=lp"], "these can: auto, vi, pi, mpi", 2),
    ],
)
def test_a_bad_request_names_what_to_change(arguments, message, status):
    assert message in refusal("solve-mdp", *arguments, status=status)


def test_running_out_of_time_gives_the_bounds_so_far(file):
    path = file("m.mdp", "states: 2 actions: 1 start: 0 T: 0 0 1 1 0 R: 0 : 0 : * 1")
    answer = ask("solve-mdp", path, "--discount=0.99999999", "--method=vi", "--time-limit=2")
    assert not answer["converged"] and answer["lower"] <= 1 / (1 - 0.99999999**2) <= answer["upper"]


def test_csv_output_is_a_policy(tmp_path):
    assert run("solve-mdp", PRESS, "-o", tmp_path / "p.csv").returncode == 0
    again, best = gmtool.solve_mdp(PRESS, policy=tmp_path / "p.csv"), gmtool.solve_mdp(PRESS)
    assert (again.policy, again.value) == (best.policy, pytest.approx(best.value))


def test_a_picture_marks_the_policy():
    model = gmtool.read(PRESS)
    drawn = picture(model, gmtool.solve_mdp(model).numbered_policy)
    marked = [edge.label for edge in drawn.edges if edge.tone == "marked" and edge.tail < facts(model)["states"]]
    assert marked == ["print", "service", "service"]


def test_a_pomdps_picture_is_its_policy_graph():
    answer = gmtool.solve_mdp("sample_models/leak.pomdp", horizon=4)
    drawn = picture(answer.process, answer.numbered_policy)
    assert [node.title for node in drawn.nodes] == answer.policy["actions"]
    assert np.isin([edge.label for edge in drawn.edges], ["hiss", "quiet", "hiss, quiet"]).all()
