import shutil
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import strategies
from hypothesis import given, strategies as st

import gmtool
from gmtool import formats

PREAMBLE = "discount: 0.5\nstates: a b c\nactions: x y\n"
DRN = "@type: MDP\n@nr_states\n2\n@model\nstate 0 init\n action go\n  1 : 1\nstate 1\n action go\n"


def dense(sets):
    table = np.zeros((len(sets), 3))
    np.add.at(table, (np.repeat(np.arange(len(sets)), np.diff(sets.starts)), sets.columns), sets.floor)
    return table


def test_later_statements_replace_earlier_ones(file):
    text = """start exclude: a
        T: * uniform  T: y identity  T: x : b reset
        T: x : c : * 0  T:x:c:0 1
        R: * : * : * 2  R: x : b 0 0 6  R: y : 2 : * -1"""
    model = gmtool.read(file("m.mdp", PREAMBLE + text))
    rows = [[1 / 3] * 3, [1, 0, 0], [0, 0.5, 0.5], [0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert dense(model.transitions) == pytest.approx(np.array(rows))
    assert model.rewards["reward"].expected(model.transitions).low == pytest.approx([2, 2, 3, 2, 2, -1])


def test_a_reward_may_depend_on_the_observation(file):
    text = "observations: 2 T: * identity O: * : * 0.25 0.75 R: x : a : * 4 8"
    hidden = gmtool.read(file("m.pomdp", PREAMBLE + text)).hidden
    assert hidden.rewards["reward"].low == pytest.approx([7, 0, 0, 0, 0, 0])


def test_wildcards_are_not_spelt_out(file):
    model = gmtool.read(file("m.mdp", "states: 50000 actions: 2 T: * : * : * 0 T: * identity R: * : * : * 1"))
    assert len(model.transitions.columns) == 100_000


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.mdp", PREAMBLE + "T: * identity\nT: y : b : a 0.5", ":5: T of state 'b', action 'y'.*sum to 1.5"),
        ("m.mdp", PREAMBLE + "T: z identity", ":4: there is no action 'z'"),
        ("m.mdp", PREAMBLE + "start: 0.5 0.1 0.1\nT: * identity", ":4: .*sum to 0.7"),
        ("m.mdp", "states: 50000 actions: 2 T: * uniform", "the limit is"),
        ("m.drn", DRN + "  0 : 0.5\n", ":9: state '1', action 'go'.*sum to 0.5"),
        ("m.drn", DRN + "  0 : [0.6, 0.5]\n  1 : [0, 1]", r":9: .*\[0.6, 0.5\] is empty"),
        ("m.drn", DRN + "  2 : 1\n", ":10: there is no state 2"),
        ("m.tra", "2 2 2\n0 0 1 1\n1 0 1 [0.2,0.9]\n", ":3: state '1'.*upper probabilities sum to 0.9"),
        ("m.tra", "2 2 3\n0 0 1 1\n1 0 1 1\n", "has 2 transitions, of 3"),
    ],
)
def test_a_fault_is_named_with_its_line(file, name, text, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file(name, text))


def test_both_dialects_of_the_explicit_files_agree(file):
    file("s.lab", "#DECLARATION\ninit done\n#END\n0 init\n2 done\n3 done\n")
    file("s.srew", "0 1\n1 2\n")
    file("s.trew", "0 1 3 4\n")
    prism = Path("sample_models/courier/courier.tra")
    storm = file("s.tra", "mdp\n" + prism.read_text().partition("\n")[2])
    values = [gmtool.solve_mdp(path, "total", goal="done", minimize=True).value for path in (prism, storm)]
    assert values == pytest.approx([1 + 0.3 * 4] * 2)


@pytest.mark.parametrize("name", ["press.mdp", "leak.pomdp", "ferry.drn", "orchard.json", "courier/courier.tra"])
def test_json_holds_the_whole_model(tmp_path, name):
    model = gmtool.read(f"sample_models/{name}")
    formats.write(model, tmp_path / "m.json")
    first, second = (gmtool.solve_mdp(one, horizon=4) for one in (model, tmp_path / "m.json"))
    assert (first.value, first.policy) == (pytest.approx(second.value), second.policy)


@pytest.mark.parametrize("extension", ["tra", "lab", "srew", "trew"])
@given(data=st.data())
def test_damaged_explicit_files_are_read_or_cleanly_refused(tmp_path, extension, data):
    shutil.copytree("sample_models/courier", tmp_path, dirs_exist_ok=True)
    path = tmp_path / f"courier.{extension}"
    path.write_bytes(data.draw(strategies.damaged(path.read_bytes())))
    with warnings.catch_warnings(action="ignore"), suppress(gmtool.InputError):
        assert gmtool.read(tmp_path / "courier.tra").start.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["mdp.json", "mdp.csv", "pomdp.json", "pomdp.pg", "pomdp.alpha"])
@given(data=st.data())
def test_a_damaged_policy_is_read_or_cleanly_refused(tmp_path, name, data):
    model, path = gmtool.read(f"sample_models/{'press.mdp' if name[0] == 'm' else 'leak.pomdp'}"), tmp_path / name
    if not (sound := tmp_path / f"sound.{name}").exists():
        gmtool.solve_mdp(model, horizon=3).save_policy(sound)
    path.write_bytes(data.draw(strategies.damaged(sound.read_bytes())))
    with suppress(gmtool.InputError):
        assert formats.read_policy(path, model) is not None
