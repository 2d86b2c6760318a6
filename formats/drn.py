"""Storm's direct encoding, DRN: ``@`` headers, then each state with its actions and their transitions."""

import re

import numpy as np

from gmtool.arrays import owners
from gmtool.errors import InputError, quoted
from gmtool.model.credal_sets import BadRow
from gmtool.model.mdp import MDP, Names, Reward, choice_name, require_within_limit

from .explicit import distinct_actions, listed_sets, scanner_of, start_of
from .scanner_kernel import Scanner
from .source import Source


class Body:
    """Room for all that follows ``@model``, sized by counting in the text. ``Scanner.drn_states`` fills it."""

    def __init__(self, states: int, choices: int, entries: int, structures: int) -> None:
        require_within_limit(max(entries, structures * max(states, choices)), "transitions or rewards")
        self.choice_starts, self.starts = np.empty(states + 1, np.intp), np.empty(choices + 1, np.intp)
        self.actions, self.columns = np.empty(choices, np.int32), np.empty(entries, np.int32)
        self.low, self.high = np.empty(entries), np.empty(entries)
        self.state_rewards, self.rewards = np.zeros((structures, 2, states)), np.zeros((structures, 2, choices))
        self.names: dict[str, int] = {}
        self.labels: dict[str, list[int]] = {}
        self.counts, self.wide = (0, 0, 0), False


def parse(source: Source) -> MDP:
    scanner = scanner_of(source, "/")
    states, announced, structures = _header(scanner)
    opening, text = scanner.position, scanner.text
    body = Body(len(states), text.count(b"action"), text.count(b":"), len(structures))
    scanner.drn_states(body, len(body.actions))
    found, choices, entries = body.counts
    if found != len(states) or announced not in (None, choices):
        wanted, got = (f"{len(states)} states", found) if found != len(states) else (f"{announced} choices", choices)
        raise scanner.error(f"the header announces {wanted}, but the file has {got}")
    if not (counts := np.diff(body.choice_starts)).all():
        raise InputError(f"state {counts.argmin()} has no action")
    names = ["" if name == "__NOLABEL__" else name for name in body.names]
    actions, choice_actions = distinct_actions(body.choice_starts, body.actions[:choices], names)
    choice_states = owners(body.choice_starts)
    try:
        high = body.high[:entries] if body.wide else None
        transitions = listed_sets(body.starts[: choices + 1], body.columns[:entries], body.low[:entries], high)
    except BadRow as error:
        place = choice_name(str(choice_states[error.row]), actions[choice_actions[error.row]])
        scanner.position = opening
        scanner.drn_states(body, error.row)
        raise InputError(f"{place}: {error.cause}", line=scanner.line_at(scanner.position)) from None
    rewards = {}
    for name, of_states, of_choices in zip(structures, body.state_rewards, body.rewards, strict=True):
        low, high = (of_choices[end, :choices] + of_states[end, choice_states] for end in (0, 1))
        rewards[name] = Reward(low, low if np.array_equal(low, high) else high)
    labels = {name: np.array(members) for name, members in body.labels.items()}
    start = start_of(labels, len(states), source.label)
    return MDP(states, actions, body.choice_starts, choice_actions, transitions, start, rewards, labels)


def _header(scanner: Scanner) -> tuple[Names, int | None, list[str]]:
    """Read up to and over ``@model``. Return the states, the number of choices if given, and the rewards' names."""
    states, choices, structures = None, None, []
    while (key := scanner.word("a header such as @nr_states, or @model")) != "@model":
        opening = scanner.position
        scanner.accept(":")
        if key == "@nr_states":
            count = scanner.whole_number("the number of states")
            if not 0 < count <= scanner.remaining():
                raise scanner.error(f"the header announces {count} states, which the file cannot hold")
            states = Names("state", count)
        elif key == "@nr_choices":
            choices = scanner.whole_number("the number of choices")
        elif key == "@reward_models":
            structures = _words(scanner)
            if not structures and re.compile(rb" *\r?\n \r?\n").match(scanner.text, opening):
                structures = ["reward"]  # Storm writes a nameless one as a line with one blank
        elif key in ("@type", "@value_type", "@parameters"):
            words = _words(scanner)
            if key == "@type" and [word.upper() for word in words] not in (["MDP"], ["DTMC"]):
                cause = f"the type must be MDP or DTMC, not {quoted(' '.join(words))}"
                raise InputError(cause, line=scanner.line_at(opening))
            if key == "@parameters" and words:
                raise InputError("a model with parameters cannot be solved", line=scanner.line_at(opening))
        else:
            raise InputError(f"expected a header of DRN, found {quoted(key)}", line=scanner.line_at(opening))
    if states is None:
        raise scanner.error("@nr_states must come before @model")
    return states, choices, list(Names.of("reward", structures).given) if structures else []


def _words(scanner: Scanner) -> list[str]:
    words = []
    while scanner.remaining() and not scanner.text.startswith(b"@", scanner.position):
        words.append(scanner.word())
    return words
