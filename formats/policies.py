"""Saved policies, and partitions of the states.

An MDP's policy is JSON or CSV. A POMDP's is JSON, or pomdp-solve's ``.alpha`` (vectors) or ``.pg`` (a graph).
"""

import csv
import io
import json
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from gmtool.arrays import Ints
from gmtool.errors import InputError, UsageError, blaming, quoted
from gmtool.model.mdp import LARGEST_REWARD, MDP, POMDP, Names
from gmtool.model.policies import NOWHERE, Plans, Policy, described

from .cells import csv_text, from_cell
from .json_format import load_json
from .scanner_kernel import Scanner
from .sink import whole_file
from .source import PathLike, extension_of, label_of, load

Pairs = list[tuple[str, str, int | None]]  # a state, what it is given, and the line


class _Stage(msgspec.Struct):
    from_step: int
    actions: dict[str, str | int]


class _Graph(msgspec.Struct):
    actions: list[str | int]
    next: list[dict[str, int]]
    start: int | None = None


def read_policy(path: PathLike, model: MDP | POMDP) -> Policy | Plans:
    """Read a policy for the model. The JSON or CSV output of ``solve-mdp`` is one too."""
    with blaming(label_of(path)):
        text = load(path).text()
        value = load_json(text) if text.lstrip().startswith(("{", "[")) else None
        if isinstance(value, dict) and isinstance(value.get("policy"), dict | list):
            value = value["policy"]
        if isinstance(model, POMDP):
            if value is not None:
                return _json_graph(_converted(value, _Graph), model)
            return (_graph if extension_of(path) == ".pg" else _vectors)(Scanner(text, "#"), model)
        stages = _csv_stages(text) if value is None else _json_stages(value)
        if min(stages, default=None) != 0:
            raise InputError("the policy has no actions for step 0")
        choices = (model.choices_of(_by_state(stages[step], model.states, model.actions)) for step in sorted(stages))
        return Policy(tuple(choices), tuple(sorted(stages)))


def _csv_stages(text: str) -> dict[int, Pairs]:
    stages: dict[int, Pairs] = {}
    for row, line in _records(text, "action"):
        if not (step := row.get("from_step", "0")).isdecimal() or len(step) > 18:
            raise InputError(f"from_step must be a whole number, not {quoted(step)}", line=line)
        stages.setdefault(int(step), []).append((row["state"], row["action"], line))
    return stages


def _json_stages(value: Any) -> dict[int, Pairs]:
    stages: dict[int, Pairs] = {}
    listed = value if isinstance(value, list) else [{"from_step": 0, "actions": value}]
    for stage in _converted(listed, list[_Stage]):
        pairs = stages.setdefault(stage.from_step, [])
        pairs += [(state, str(action), None) for state, action in stage.actions.items()]
    return stages


def read_partition(path: PathLike, model: MDP) -> tuple[Names, Ints]:
    """Return the blocks and each state's block, from JSON ``{block: [state, ...]}`` or CSV with state and block."""
    with blaming(label_of(path)):
        text = load(path).text()
        pairs: Pairs
        if text.lstrip().startswith(("{", "[")):
            members = _converted(load_json(text), dict[str, list[str | int]])
            pairs = [(str(state), block, None) for block, states in members.items() for state in states]
        else:
            pairs = [(row["state"], row["block"], line) for row, line in _records(text, "block")]
        blocks = Names.of("block", list(dict.fromkeys(block for _, block, _ in pairs)))
        return blocks, _by_state(pairs, model.states, blocks)


def _converted(value: Any, form: Any) -> Any:
    try:
        return msgspec.convert(value, form)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`", "'")) from None


def _records(text: str, column: str) -> Iterator[tuple[dict[str, str], int]]:
    """Yield the rows under the first line that names the columns ``state`` and ``column``, with their lines."""
    try:
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            for header in ([cell.strip().lower() for cell in row] for row in reader):
                if {"state", column} <= set(header):
                    for row in (row for row in reader if "".join(row).strip()):
                        cells = dict(zip(header, map(_from_cell, [*row, *[""] * len(header)]), strict=False))
                        if not (cells["state"] and cells[column]):
                            raise InputError(f"this row needs a state and its {column}", line=reader.line_num)
                        yield cells, reader.line_num
                    return
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}") from None
    raise InputError(f"expected JSON, or CSV with the columns state and {column}")


def _from_cell(cell: str) -> str:
    return from_cell(cell.strip())


def _by_state(pairs: Pairs, states: Names, given: Names) -> Ints:
    numbers = np.full(len(states), -1)
    for name, value, line in pairs:
        try:
            state = states.number(name)
            if numbers[state] >= 0:
                raise InputError(f"state {quoted(name)} stands twice")
            numbers[state] = given.number(value)
        except InputError as error:
            raise InputError(error.cause, line=line) from None
    if numbers.min() < 0:
        raise InputError(f"state {quoted(states[int(numbers.argmin())])} has no {given.what}")
    return numbers


def _action(scanner: Scanner, model: POMDP) -> int:
    if (action := scanner.whole_number("the number of an action")) >= len(model.hidden.actions):
        raise InputError(f"the model has no action {action}", line=scanner.line_at(scanner.position))
    return action


def _vectors(scanner: Scanner, model: POMDP) -> Plans:
    actions, vectors, states = list[int](), [], len(model.hidden.states)
    while scanner.remaining() or not actions:
        actions.append(_action(scanner, model))
        vectors.append(np.empty(states))
        if scanner.numbers(vectors[-1], 0, states) < states or abs(vectors[-1]).max() > LARGEST_REWARD**2:
            raise scanner.unexpected(f"a value for each of the {states} states")
    return Plans(np.array(actions), vectors=np.array(vectors))


def _graph(scanner: Scanner, model: POMDP) -> Plans:
    actions, successors = list[int](), list[list[int]]()
    while scanner.remaining() or not actions:
        if scanner.whole_number("the number of a node") != len(actions):
            raise InputError(f"expected node {len(actions)}: they go in order", line=scanner.line_at(scanner.position))
        actions.append(_action(scanner, model))
        successors.append([_successor(scanner) for _ in range(len(model.observations))])
    return _checked(actions, successors, None)


def _successor(scanner: Scanner) -> int:
    if scanner.accept("-") or scanner.accept("X"):
        return NOWHERE
    return scanner.whole_number("a node for each observation")


def _json_graph(graph: _Graph, model: POMDP) -> Plans:
    successors = [[NOWHERE] * len(model.observations) for _ in graph.next]
    for row, edges in zip(successors, graph.next, strict=True):
        for observation, node in edges.items():
            row[model.observations.number(observation)] = node
    return _checked([model.hidden.actions.number(str(action)) for action in graph.actions], successors, graph.start)


def _checked(actions: list[int], successors: list[list[int]], start: int | None) -> Plans:
    if not actions or len(actions) != len(successors):
        raise InputError("each node of the policy graph needs an action and its successors")
    for node in (min(map(min, successors)), max(map(max, successors))):
        if not NOWHERE <= node < len(actions):
            raise InputError(f"the policy graph has no node {node}")
    if start is not None and not 0 <= start < len(actions):
        raise InputError(f"the policy graph has no node {start}")
    return Plans(np.array(actions), np.array(successors), start=start)


def write_policy(policy: Policy | Plans, model: MDP | POMDP, path: PathLike) -> None:
    """Write the policy in the format that the extension names."""
    extension, known = extension_of(path), (".json", ".alpha", ".pg") if isinstance(model, POMDP) else (".json", ".csv")
    if extension not in known:
        raise UsageError(f"the policy of {model.described} is saved as {', '.join(known)}", file=label_of(path))
    text = io.StringIO()
    if extension == ".json":
        text.write(json.dumps({"policy": described(policy, model)}, ensure_ascii=False) + "\n")
    elif isinstance(policy, Policy):
        assert isinstance(model, MDP)
        is_staged = len(policy.stages) > 1
        text.write(csv_text([["state", "action", *["from_step"] * is_staged]]))
        for step, stage in zip(policy.first_steps, policy.stages, strict=True):
            pairs = zip(model.states.all, model.action_names(stage), strict=True)
            text.write(csv_text([*pair, *[step] * is_staged] for pair in pairs))
    elif extension == ".alpha" and policy.vectors is not None:
        for action, vector in zip(policy.actions, policy.vectors, strict=False):
            text.write(f"{action}\n{' '.join(map(repr, vector.tolist()))}\n\n")
    elif extension == ".pg" and policy.successors is not None:
        for node, (action, row) in enumerate(zip(policy.actions, policy.successors.tolist(), strict=True)):
            text.write(f"{node} {action}  {' '.join('-' if other == NOWHERE else str(other) for other in row)}\n")
    else:
        raise UsageError(f"this policy lacks what a {extension} file holds", file=label_of(path))
    with whole_file(path) as stream:
        stream.write(text.getvalue().encode(errors="backslashreplace"))
