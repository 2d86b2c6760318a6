"""Cassandra's ``.pomdp`` and ``.mdp``: a preamble, then ``T``, ``O`` and ``R`` statements, later ones overriding."""

import math

import numpy as np

from gmtool.arrays import Floats, owners, row_sums, starts_of
from gmtool.errors import InputError, quoted
from gmtool.model.credal_sets import BadRow, CredalSets
from gmtool.model.mdp import MDP, POMDP, Names, Reward, choice_name, require_within_limit, sightings

from .overrides import ANY, Overrides
from .scanner_kernel import Scanner
from .source import Source

_LISTS = ("states", "actions", "observations")


def parse(source: Source) -> MDP | POMDP:
    return _Parser(Scanner(source.text(), line_comment="#", punctuation=":*,")).model()


class _Parser:
    def __init__(self, scanner: Scanner) -> None:
        self.scanner = scanner
        self.names: dict[str, Names] = {}
        self.discount: float | None = None
        self.minimize = False
        self.start: Floats | None = None
        self.axes: dict[str, list[Names]] = {}
        self.tables: dict[str, Overrides] = {}

    def model(self) -> MDP | POMDP:
        scanner, later_start = self.scanner, None
        while scanner.remaining():
            place = scanner.position
            try:
                key = scanner.word("a statement such as 'T:'")
                if key in ("T", "O", "R"):
                    self._begin_tables(later_start)
                    self._entries(key, place)
                elif key == "start" and not self.tables:
                    later_start = scanner.position  # the states may be declared after it
                    self._start_words()
                else:
                    self._preamble(key)
            except InputError as error:
                error.line = error.line or scanner.line_at(place)
                raise
        self._begin_tables(later_start)
        return self._assembled()

    def _preamble(self, key: str) -> None:
        if key not in ("discount", "values", "start", *_LISTS):
            raise InputError(f"expected a statement such as 'T:', found {quoted(key)}")
        if key in self.names or (self.tables and key in ("start", *_LISTS)):
            raise InputError(f"'{key}' must come once, before any T, O or R")
        self.scanner.expect(":")
        if key == "discount":
            self.discount = self._numbers(1)[0].item()
            if not 0 <= self.discount <= 1:
                raise InputError(f"the discount must lie between 0 and 1, not {self.discount:g}")
        elif key == "values":
            if (word := self.scanner.word().lower().removesuffix("s")) not in ("reward", "cost"):
                raise InputError(f"the values must be 'reward' or 'cost', not {quoted(word)}")
            self.minimize = word == "cost"
        else:
            words = self._words()
            is_count = len(words) == 1 and words[0].isdecimal() and len(words[0]) < 18
            self.names[key] = Names.of(key[:-1], int(words[0]) if is_count else words)

    def _words(self) -> list[str]:
        """Read words up to the next statement."""
        scanner, words = self.scanner, list[str]()
        while scanner.remaining():
            place = scanner.position
            word = scanner.word()
            if (
                word == "start"
                and scanner.remaining()
                and scanner.text.startswith((b"include", b"exclude"), scanner.position)
            ):
                scanner.word()
            if scanner.accept(":"):
                scanner.position = place
                break
            words.append(word)
            scanner.accept(",")
        return words

    def _start_words(self) -> tuple[str, list[str]]:
        """Read what follows ``start``: the word before the colon, if any, and those after it."""
        how = "" if self.scanner.accept(":") else self.scanner.word("':', include or exclude")
        if how:
            self.scanner.expect(":")
        return how, self._words()

    def _start(self, states: Names) -> Floats:
        opening = self.scanner.position
        how, words = self._start_words()
        if how not in ("", "include", "exclude"):
            raise InputError(f"expected ':', include or exclude after start, found {quoted(how)}")
        if not how and words == ["uniform"]:
            return np.ones(len(states)) / len(states)
        is_numeric = bool(words) and all(word[:1] in "0123456789.+-" for word in words)
        if not how and is_numeric and (len(words) > 1 or states.find(words[0]) is None):
            if len(words) == len(states) or not all(states.find(word) is not None for word in words):
                self.scanner.position = opening
                self.scanner.expect(":")
                if len(words) != len(states):
                    raise InputError(f"the start needs one state, or {len(states)} probabilities, not {len(words)}")
                return CredalSets.precise([0, len(states)], np.arange(len(states)), self._numbers(len(states))).floor
            if len(set(words)) < len(words):
                raise InputError(f"the start needs {len(states)} probabilities, not {len(words)}")
        chosen = np.full(len(states), how == "exclude")
        chosen[[states.number(word) for word in words]] = how != "exclude"
        if not chosen.any():
            raise InputError("the start allows no state")
        return chosen / chosen.sum()

    def _begin_tables(self, start_at: int | None) -> None:
        if self.tables:
            return
        if missing := [key for key in _LISTS[:2] if key not in self.names]:
            raise InputError(f"'{missing[0]}:' must come before any T, O or R")
        states, actions, seen = self.names["states"], self.names["actions"], self.names.get("observations")
        require_within_limit(len(states) * len(actions), "pairs of a state and an action")
        self.axes = {"T": [actions, states, states], "R": [actions, states, states]}
        if seen:
            self.axes |= {"O": [actions, states, seen], "R": [actions, states, states, seen]}
        if math.prod(map(len, self.axes["R"])) >= 1 << 62:
            raise InputError("there are too many states and observations")
        self.tables = {key: Overrides(list(map(len, axes))) for key, axes in self.axes.items()}
        self.start = np.ones(len(states)) / len(states)
        if start_at is not None:
            resume, self.scanner.position = self.scanner.position, start_at
            try:
                self.start = self._start(states)
            except InputError as error:
                raise InputError(error.cause, line=self.scanner.line_at(start_at)) from None
            self.scanner.position = resume

    def _entries(self, letter: str, place: int) -> None:
        if letter not in self.tables:
            raise InputError("'O' needs 'observations:' in the preamble")
        scanner, axes, table, key = self.scanner, self.axes[letter], self.tables[letter], list[int]()
        while len(key) < len(axes) and scanner.accept(":"):
            key.append(ANY if scanner.accept("*") else axes[len(key)].number(scanner.word()))
        if not key:
            raise scanner.unexpected("':'")
        if letter == "R" and len(axes) == len(key) == 3 and scanner.accept(":"):
            scanner.expect("*")  # an MDP may carry the observation field of a POMDP
        shape = [len(axis) for axis in axes[len(key) :]]
        if not shape:
            table.set(key, self._numbers(1)[0], place)
        elif letter == "R" or scanner.at_number():
            values = self._numbers(math.prod(shape)).reshape(shape)
            table.set_rest(key, np.nonzero(values), values[values != 0], place)
        elif (word := scanner.word("numbers, uniform, identity or reset")) == "uniform":
            table.set([*key, *[ANY] * len(shape)], 1 / shape[-1], place)
        elif word == "identity" and len(shape) == 2 and shape[0] == shape[1]:
            table.set_rest(key, [np.arange(shape[0])] * 2, 1.0, place)
        elif word == "reset" and letter == "T" and self.start is not None:
            table.set_rest([*key, ANY][:2], np.nonzero(self.start), self.start[self.start != 0], place)
        else:
            raise InputError(f"expected {math.prod(shape)} numbers, found {quoted(word)}")

    def _numbers(self, count: int) -> Floats:
        values = np.empty(min(count, self.scanner.remaining()))
        if (found := self.scanner.numbers(values, 0, len(values))) < count:
            raise self.scanner.unexpected("a number" if count == 1 else f"number {found + 1} of {count}")
        return values

    def _rows(self, letter: str) -> CredalSets:
        actions, states, _ = self.axes[letter]
        (action, state, column), values = self.tables[letter].nonzeros()
        rows = state * len(actions) + action
        order = np.argsort(rows, kind="stable")
        starts = starts_of(np.bincount(rows, minlength=len(states) * len(actions)))
        try:
            return CredalSets.precise(starts, column[order], values[order])
        except BadRow as error:
            bad_state, bad_action = divmod(error.row, len(actions))
            place = self.tables[letter].last_place([bad_action, bad_state])
            cause = f"{letter} of {choice_name(states[bad_state], actions[bad_action])}: {error.cause}"
            raise InputError(cause, line=None if place is None else self.scanner.line_at(place)) from None

    def _assembled(self) -> MDP | POMDP:
        actions, states, _ = self.axes["T"]
        transitions, table = self._rows("T"), self.tables["R"]
        emissions = self._rows("O") if "O" in self.tables else None
        state, action = np.divmod(owners(transitions.starts), len(actions))
        steps = [action, state, transitions.columns.astype(np.intp)]
        if emissions is None or not table.depends_on(3):
            amounts = table.at(*steps, *[np.zeros_like(action)] * (emissions is not None))
        else:
            starts, seen = sightings(transitions, emissions, len(actions))
            each = table.at(
                *(np.repeat(index, np.diff(starts)) for index in steps), emissions.columns[seen].astype(np.intp)
            )
            amounts = row_sums(each * emissions.floor[seen], starts)
        assert self.start is not None
        model = MDP(
            states,
            actions,
            np.arange(len(states) + 1) * len(actions),
            np.tile(np.arange(len(actions), dtype=np.int32), len(states)),
            transitions,
            self.start,
            {"cost" if self.minimize else "reward": Reward.of_transitions(amounts, transitions.starts)},
            discount=self.discount,
            minimize=self.minimize,
        )
        return model if emissions is None else POMDP(model, self.names["observations"], emissions)
