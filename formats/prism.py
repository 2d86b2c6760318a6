"""PRISM's explicit files, and Storm's dialect of them.

``X.tra`` holds the transitions. Beside it, each optional and perhaps gzipped, lie ``X.lab`` (labels), ``X.sta``
(the states' variables), and the rewards ``X.srew`` and ``X.trew``, or ``X1.srew``, ``X2.srew`` and so on.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, owners, starts_of
from gmtool.errors import InputError, blaming, quoted
from gmtool.model.credal_sets import BadRow
from gmtool.model.mdp import MDP, Names, Reward, choice_name, require_within_limit

from .explicit import distinct_actions, listed_sets, scanner_of, start_of
from .scanner_kernel import Scanner
from .source import Source, load


class Lines:
    """The rest of a file whose lines hold ``axes`` whole numbers, then a number or an interval, then perhaps a name."""

    def __init__(self, scanner: Scanner, axes: int) -> None:
        room = min(scanner.text.count(b"\n") + scanner.text.count(b"\r"), scanner.remaining() // 2) + 1
        require_within_limit(room // 2, "lines")
        self.scanner, self.opening = scanner, scanner.position
        self.indices, self.tags = np.empty((axes, room), np.int32), np.zeros(room, np.int32)
        self.low, self.high = np.empty(room), np.empty(room)
        self.names: dict[str, int] = {}
        self.count, self.wide = 0, False
        scanner.indexed_lines(self, room)
        if scanner.remaining():
            raise scanner.unexpected("the end of the line")

    def column(self, axis: int) -> Ints:
        return self.indices[axis, : self.count]

    def error(self, line: int, cause: str) -> InputError:
        """Return an error at the line of this number among the lines read."""
        self.scanner.position = self.opening
        self.scanner.indexed_lines(self, line)
        return self.scanner.error(cause)

    def require(self, fine: Flags, cause: str) -> None:
        if not fine.all():
            raise self.error(int(fine.argmin()), cause)


def parse(source: Source) -> MDP:
    scanner = scanner_of(source, "#")
    is_storm = not scanner.at_number()
    counts = [] if is_storm else _counts(scanner)
    kind = scanner.word("counts, or the word mdp").lower() if is_storm else {2: "dtmc", 3: "mdp"}.get(len(counts))
    if kind not in ("mdp", "dtmc"):
        scanner.position = 0
        raise scanner.error("the first line must count the states, choices and transitions, or say mdp or dtmc")
    model = _transitions(Lines(scanner, 3 if kind == "mdp" else 2), counts)
    states, labels, rewards = model.states, {}, dict[str, Reward]()
    for number, extension, path in _companions(source.label):
        with blaming(str(path)):
            companion = load(path, source.encoding)
            if extension == "lab":
                labels = _labels(companion.text(), len(states))
            elif extension == "sta":
                states = _state_names(companion.text(), states)
            else:
                named = re.search(r'#\s*Reward structure:?\s*"(.+?)"', companion.data[:1000].decode(errors="replace"))
                name = named[1] if named else number or "reward"
                reward = _reward(scanner_of(companion, "#"), model, extension, kind == "mdp", has_counts=not is_storm)
                rewards[name] = _sum(rewards[name], reward) if name in rewards else reward
    start = start_of(labels, len(states), source.label)
    return replace(model, states=states, start=start, rewards=rewards, labels=labels)


def _counts(scanner: Scanner) -> list[int]:
    counts = [scanner.whole_number("a count")]
    while scanner.on_same_line():
        counts.append(scanner.whole_number("a count"))
    return counts


def _transitions(lines: Lines, counts: list[int]) -> MDP:
    if not lines.count or (counts and counts[-1] != lines.count):
        raise lines.scanner.error(f"the file has {lines.count} transitions, of {counts[-1] if counts else 'some'}")
    sources, targets = lines.column(0), lines.column(-1)
    states = Names("state", counts[0] if counts else int(max(sources.max(), targets.max())) + 1)
    lines.require(np.maximum(sources, targets) < len(states), f"there are only {len(states)} states, numbered from 0")
    numbers = lines.column(1) if len(lines.indices) == 3 else np.zeros(lines.count, np.int32)
    steps, turns = np.diff(sources, prepend=np.int32(-1)), np.diff(numbers, prepend=np.int32(0))
    lines.require(steps >= 0, "the lines must be in order of their source states")
    in_order = np.where(steps > 0, numbers == 0, (turns == 0) | (turns == 1))
    lines.require(in_order, "a state's choices must be numbered 0, 1, 2 and so on, in order")
    firsts = np.flatnonzero((steps > 0) | (turns > 0))
    del steps, turns
    if len(counts) == 3 and counts[1] != len(firsts):
        raise lines.error(0, f"the header announces {counts[1]} choices, but the file has {len(firsts)}")
    offered = np.bincount(sources[firsts], minlength=len(states))
    if not offered.all():
        state = int(offered.argmin())
        cause = f"state {state} has no transition; to stop there, let it lead to itself with probability 1"
        raise lines.error(int(np.searchsorted(sources, state)), cause)
    choice_starts = starts_of(offered)
    actions, choice_actions = distinct_actions(choice_starts, lines.tags[firsts], ["", *lines.names])
    try:
        high = lines.high[: lines.count] if lines.wide else None
        transitions = listed_sets(
            np.append(firsts, lines.count), targets.astype(np.int32), lines.low[: lines.count], high
        )
    except BadRow as error:
        place = choice_name(str(sources[firsts[error.row]]), actions[choice_actions[error.row]])
        raise lines.error(firsts[error.row], f"{place}: {error.cause}") from None
    return MDP(states, actions, choice_starts, choice_actions, transitions, np.eye(1, len(states))[0])


def _companions(label: str) -> Iterator[tuple[str, str, Path]]:
    """Yield each file beside the transitions, after its reward structure's number and its extension."""
    path = Path(label)
    if not path.is_file():
        return
    stem = re.sub(r"(?i)(\.tra)?(\.gz)?$", "", path.name, count=1)
    pattern = re.compile(re.escape(stem) + r"(\d*)\.(?i:(tra|lab|sta|srew|trew)(\.gz)?)")
    found: dict[tuple[str, str], Path] = {}
    for other in sorted(path.parent.iterdir()):
        if match := pattern.fullmatch(other.name):
            found.setdefault((match[1], match[2].lower()), other)
    for (number, extension), other in found.items():
        is_own = not number or (extension.endswith("rew") and (number, "tra") not in found)
        if is_own and extension != "tra":
            yield number, extension, other


def _labels(text: str, states: int) -> dict[str, Ints]:
    """Read PRISM's ``0="init"`` and ``state: 0``, or Storm's ``#DECLARATION init #END`` and ``state init``."""
    names: dict[str, str] = {}
    members: dict[str, list[int]] = {}
    declaring = False
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        if not line or line.startswith("#"):
            declaring = line == "#DECLARATION" or (declaring and line != "#END")
        elif declaring or "=" in line:
            names |= {name: name for name in line.split()} if declaring else dict(re.findall(r'(\d+)="(.*?)"', line))
            members = {name: members.get(name, []) for name in names.values()}
        else:
            state, *keys = line.replace(":", " ").split() or [line]
            if not (state.isdecimal() and len(state) < 18 and int(state) < states):
                raise InputError(f"expected a state from 0 to {states - 1}, found {quoted(state)}", line=number)
            for key in keys:
                if key not in names:
                    raise InputError(f"the label {quoted(key)} is not declared", line=number)
                members[names[key]].append(int(state))
    return {name: np.array(found, np.intp) for name, found in members.items()}


def _state_names(text: str, states: Names) -> Names:
    """Name each state by its variables' values, as in ``(0,true)``."""
    values = dict(re.findall(r"^\s*(\d+)\s*:\s*(\(.*\))", text, re.MULTILINE))
    if missing := next((state for state in states.all if state not in values), None):
        raise InputError(f"there is no line for state {missing}")
    return Names.of("state", [values[state] for state in states.all])


def _reward(scanner: Scanner, model: MDP, extension: str, has_choices: bool, *, has_counts: bool) -> Reward:
    counts = _counts(scanner) if has_counts and scanner.remaining() else []
    lines = Lines(scanner, 1 if extension == "srew" else 2 + has_choices)
    if counts and (counts[0], counts[-1]) != (len(model.states), lines.count):
        raise lines.error(0, f"the header does not fit {len(model.states)} states and {lines.count} rewards")
    states, low = lines.column(0), lines.low[: lines.count]
    high = lines.high[: lines.count] if lines.wide else low
    lines.require(states < len(model.states), f"there are only {len(model.states)} states, numbered from 0")
    lines.require(low <= high, "the interval is empty")
    if extension == "srew":
        ends = [_spread(states, end, len(model.states))[model.choice_states] for end in (low, high)[: 1 + lines.wide]]
        return Reward(ends[0], ends[-1])
    lines.require(low == high, "the reward of a transition cannot be an interval")
    starts, size = model.transitions.starts, len(model.states)
    choices = model.choice_starts[states] + (lines.column(1) if has_choices else 0)
    keys, wanted = owners(starts) * size + model.transitions.columns, choices * size + lines.column(-1)
    known, entries = np.unique(keys, return_inverse=True)
    places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    exists = (known[places] == wanted) & (choices < model.choice_starts[states + 1]) & (lines.column(-1) < size)
    lines.require(exists, "the model has no such transition")
    return Reward.of_transitions(_spread(places, low, len(known))[entries], starts)


def _spread(places: Ints, values: Floats, size: int) -> Floats:
    spread = np.zeros(size)
    spread[places] = values
    return spread


def _sum(one: Reward, other: Reward) -> Reward:
    low = one.low + other.low
    high = low if one.high is one.low and other.high is other.low else one.high + other.high
    parts = [part for part in (one.by_transition, other.by_transition) if part is not None]
    return Reward(low, high, np.sum(parts, axis=0) if parts else None)
