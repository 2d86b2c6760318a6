"""MDPs, imprecise MDPs and POMDPs in gmtool's JSON."""

from dataclasses import replace
from typing import Any

import numpy as np

from gmtool.arrays import Floats, rows_of, starts_of
from gmtool.errors import InputError, quoted
from gmtool.model.credal_sets import BadRow, CredalSets
from gmtool.model.mdp import MDP, POMDP, Names, Reward, choice_name, require_within_limit

from .json_document import Document, Part

Amount = float | tuple[float, float]
Distribution = str | dict[str, float]  # a name alone has probability one
_EVERY = "*"


class Choice(Part, kw_only=True):
    """Where an action leads, as one state, as probabilities or intervals, or as the vertices of a credal set."""

    to: str | dict[str, Amount] | list[dict[str, float]]
    reward: Amount | dict[str, Amount] = 0.0  # by name, if the model has several
    bonus: dict[str, float | dict[str, float]] = {}  # further reward, by the state arrived in


class Process(Document, tag="mdp", kw_only=True):
    """Each state maps its actions to their choices. A state with none stays where it is."""

    discount: float | None = None
    minimize: bool = False
    start: Distribution | None = None  # the first state by default
    labels: dict[str, list[str]] = {}
    states: dict[str, dict[str, Choice]]


class ImpreciseProcess(Process, tag="imprecise-mdp", kw_only=True):
    epsilon: float = 0.0


class PartlyObservedProcess(Process, tag="pomdp", kw_only=True):
    observe: dict[str, dict[str, Distribution]]  # by action, then by the state arrived in; * stands for the rest


DOCUMENTS = Process, ImpreciseProcess, PartlyObservedProcess


def to_model(document: Process) -> MDP | POMDP:
    states, is_hidden = Names.of("state", list(document.states)), isinstance(document, PartlyObservedProcess)
    offers = [own or {"stay": Choice(to=state)} for state, own in document.states.items()]
    actions = Names.of("action", list(dict.fromkeys(action for own in offers for action in own)))
    if is_hidden:
        offers = [_all_actions(state, own, actions) for state, own in document.states.items()]
    places = [choice_name(state, action) for state, own in zip(states.all, offers, strict=True) for action in own]
    choices = [choice for own in offers for choice in own.values()]
    transitions = _sets([choice.to for choice in choices], states, places)
    start = np.zeros(len(states))
    for state, probability in _spelt_out(states[0] if document.start is None else document.start).items():
        start[states.number(state)] = probability
    model = MDP(
        states,
        actions,
        starts_of(list(map(len, offers))),
        np.array([actions.number(action) for own in offers for action in own], np.int32),
        transitions.contaminated(getattr(document, "epsilon", 0.0)),
        start,
        _rewards(choices, transitions, states, places),
        {label: np.array(list(map(states.number, members)), np.intp) for label, members in document.labels.items()},
        document.discount,
        document.minimize,
    )
    return _observed(model, document.observe) if isinstance(document, PartlyObservedProcess) else model


def _all_actions(state: str, own: dict[str, Choice], actions: Names) -> dict[str, Choice]:
    if missing := [action for action in actions.all if action not in own]:
        raise InputError(f"state {quoted(state)} lacks the action {quoted(missing[0])}; a POMDP's states have them all")
    return {action: own[action] for action in actions.all}


def _spelt_out(distribution: Any) -> dict[str, Any]:
    return {distribution: 1.0} if isinstance(distribution, str) else distribution


def _sets(rows: list[Any], names: Names, places: list[str]) -> CredalSets:
    hulls = {number: row for number, row in enumerate(rows) if isinstance(row, list)}
    bounds = [_envelope(row) if isinstance(row, list) else _spelt_out(row) for row in rows]
    starts, columns = starts_of(list(map(len, bounds))), list[int]()
    for row, place in zip(bounds, places, strict=True):
        try:
            columns += map(names.number, row)
        except InputError as error:
            raise InputError(f"{place}: {error.cause}") from None
    low, high = np.array([_ends(amount) for row in bounds for amount in row.values()]).reshape(-1, 2).T
    vertices = [np.empty(0)] * len(rows)
    try:
        for number, hull in hulls.items():
            entries = slice(*starts[number : number + 2])
            low[entries], high[entries], vertices[number] = _hull(hull, number)
        if np.array_equal(low, high):
            return CredalSets.precise(starts, columns, low)
        sets = CredalSets.from_intervals(starts, columns, low, high)
    except BadRow as error:
        raise InputError(f"{places[error.row]}: {error.cause}") from None
    if not hulls:
        return sets
    return replace(sets, vertex_starts=starts_of(list(map(len, vertices))), vertex_values=np.concatenate(vertices))


def _envelope(vertices: list[dict[str, float]]) -> dict[str, float]:
    return dict.fromkeys((name for vertex in vertices for name in vertex), 0.0)


def _hull(vertices: list[dict[str, float]], row: int) -> tuple[Floats, Floats, Floats]:
    names = _envelope(vertices)
    require_within_limit(len(names) * len(vertices), "numbers in one credal set")
    table = [[vertex.get(name, 0.0) for name in names] for vertex in vertices]
    try:
        sets = CredalSets.from_vertices([0, len(names)], np.arange(len(names)), [len(table)], table)
    except BadRow as error:
        raise BadRow(row, error.cause) from None
    return sets.floor, sets.ceiling, sets.vertex_values


def _ends(amount: Amount) -> tuple[float, float]:
    return amount if isinstance(amount, tuple) else (amount, amount)


def _by_name(amounts: Any) -> dict[str, Any]:
    return amounts if isinstance(amounts, dict) else {"reward": amounts} if amounts else {}


def _rewards(choices: list[Choice], sets: CredalSets, states: Names, places: list[str]) -> dict[str, Reward]:
    ends, bonuses = dict[str, Floats](), dict[str, Floats]()

    def table(tables: dict[str, Floats], name: str, *shape: int) -> Floats:
        if name not in tables:
            require_within_limit((len(tables) + 1) * shape[-1], "rewards")
            tables[name] = np.zeros(shape)
        return tables[name]

    for row, choice in enumerate(choices):
        for name, amount in _by_name(choice.reward).items():
            table(ends, name, 2, len(choices))[:, row] = _ends(amount)
        for state, amounts in choice.bonus.items():
            found = np.flatnonzero(sets.columns[sets.starts[row] : sets.starts[row + 1]] == states.number(state))
            if not len(found):
                raise InputError(f"{places[row]}: there is a bonus for {quoted(state)}, which it never leads to")
            for name, amount in _by_name(amounts).items():
                table(ends, name, 2, len(choices))
                table(bonuses, name, len(sets.columns))[sets.starts[row] + found] = amount
    rewards = {}
    for name, (low, high) in ends.items():
        rewards[name] = Reward(low, low if np.array_equal(low, high) else high, bonuses.get(name))
    return rewards


def _observed(hidden: MDP, observe: dict[str, dict[str, Distribution]]) -> POMDP:
    for action, by_state in observe.items():
        for names, name in ((hidden.actions, action), *((hidden.states, state) for state in by_state)):
            if name != _EVERY and names[names.number(name)] != name:
                raise InputError(f"'observe' must give the {names.what} {quoted(name)} by its name")
    rows, places = [], []
    for state in hidden.states.all:
        for action in hidden.actions.all:
            places.append(f"'observe' of {choice_name(state, action)}")
            options = (observe.get(first, {}).get(second) for first in (action, _EVERY) for second in (state, _EVERY))
            rows.append(_spelt_out(next((row for row in options if row is not None), {})))
    observations = Names.of("observation", list(dict.fromkeys(name for row in rows for name in row)))
    return POMDP(hidden, observations, _sets(rows, observations, places))


def from_model(model: MDP | POMDP) -> Document:
    hidden = model.hidden if isinstance(model, POMDP) else model
    names, sets = hidden.states.all, hidden.transitions
    choices = (_choice(hidden, row, targets) for row, targets in enumerate(_named_rows(sets, names)))
    actions = rows_of(np.array(hidden.action_names(np.arange(len(sets))), object), hidden.choice_starts)
    offers = [{action: next(choices) for action in own} for own in actions]
    fields: dict[str, Any] = {
        "gmtool": 1,
        "discount": hidden.discount,
        "minimize": hidden.minimize,
        "start": {names[state]: hidden.start[state].item() for state in np.flatnonzero(hidden.start)},
        "labels": {label: [names[state] for state in members] for label, members in hidden.labels.items()},
        "states": dict(zip(names, offers, strict=True)),
    }
    if isinstance(model, MDP):
        return Process(**fields) if model.is_precise else ImpreciseProcess(**fields, epsilon=sets.contamination)
    seen, count = _named_rows(model.emissions, model.observations.all), len(hidden.actions)
    observe = {
        name: dict(zip(names, seen[action::count], strict=True)) for action, name in enumerate(hidden.actions.all)
    }
    return PartlyObservedProcess(**fields, observe=observe)


def _amount(low: float, high: float) -> Amount:
    return low if low == high else (low, high)


def _named_rows(sets: CredalSets, names: tuple[str, ...]) -> list[Any]:
    rows: list[Any] = []
    parts = (rows_of(part, sets.starts) for part in (sets.columns, sets.floor, sets.ceiling))
    for row, (columns, low, high) in enumerate(zip(*parts, strict=True)):
        targets = [names[column] for column in columns]
        if len(set(targets)) < len(targets):
            raise InputError("a choice lists the same successor twice, which json cannot hold")
        hull = [dict(zip(targets, vertex, strict=True)) for vertex in sets.given_vertices(row).tolist()]
        rows.append(hull or dict(zip(targets, map(_amount, low, high), strict=True)))
    return rows


def _choice(model: MDP, row: int, targets: Any) -> Choice:
    def plain(amounts: dict[str, Any]) -> Any:
        return amounts.get("reward", 0.0) if list(model.rewards) in ([], ["reward"]) else amounts

    rewards = {name: _amount(reward.low[row].item(), reward.high[row].item()) for name, reward in model.rewards.items()}
    bonus, parts = {}, [(name, own) for name, (_, _, own) in model.rewards.items() if own is not None]
    for entry in range(*model.transitions.starts[row : row + 2]) if parts else ():
        if amounts := {name: own[entry].item() for name, own in parts if own[entry]}:
            bonus[model.states[model.transitions.columns[entry]]] = plain(amounts)
    return Choice(to=targets, reward=plain(rewards), bonus=bonus)
