"""Probabilistic logic as text: on each line a statement, a question, or the values of a variable."""

import re
from collections.abc import Iterable, Iterator

from gmtool.errors import InputError, quoted, warn
from gmtool.model.knowledge import TRUTH, Conditional, KnowledgeBase, Statement
from gmtool.model.variables import Variable, Variables

from .formula import QUOTED, parse_open_formula
from .source import Source

SMALLEST = 1e-9  # a bound that is nearer than this to 0 or 1 is lost in a linear program's tolerance
_LONGEST_LINE = 100_000
_DECIMAL = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NUMBER = rf"{_DECIMAL}(?:\s*%|\s*/\s*{_DECIMAL})?"
_PROBABILITY = re.compile(r"(?P<before>[^(]*?)(?<![a-z_])Pr?\s*\((?P<inside>.*)\)(?P<after>[^)]*)", re.IGNORECASE)
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "⩽": "<=", "⩾": ">=", "∈": "in"})
_FORMS = "write P(a | b) = 0.8, or P(a) >= 0.7, or 0.7 <= P(a) <= 0.9, or P(a) in [0.7, 0.9], or P(a) = ?"


def parse(source: Source) -> KnowledgeBase:
    return from_lines(source.text().splitlines())


def from_lines(lines: Iterable[str], name: str = "") -> KnowledgeBase:
    declared, statements, questions = dict[str, tuple[str, ...]](), list[Statement](), list[tuple[int, Conditional]]()
    for line, whole in enumerate(lines, start=1):
        try:
            if len(whole) > _LONGEST_LINE:
                raise InputError(f"the line has over {_LONGEST_LINE:,} characters, which is the limit")
            if not (text := _parts(whole.replace("\ufeff", ""), "#|//", nested=True)[0].strip()):
                continue
            if not (match := _PROBABILITY.fullmatch(text)):
                _declare(text, declared)
            elif re.search(r"\)[^(]*(?<!\w)Pr?\s*\(", match["inside"]):
                raise InputError(f"a line may hold only one P( ); {_FORMS}")
            elif ends := _interval(match["before"], match["after"]):
                statements.append(Statement(text, line, parse_question(match["inside"]), *ends))
            else:
                questions.append((line, parse_question(match["inside"])))
        except InputError as error:
            raise InputError(error.cause, line=line) from None
    if not statements:
        raise InputError(f"there are no statements; {_FORMS}")
    states = declared | {a.name: TRUTH for s in statements for a in s.about.atoms if a.name not in declared}
    variables = Variables(Variable(*pair) for pair in states.items())
    _check_atoms(variables, [*((statement.line, statement.about) for statement in statements), *questions])
    return KnowledgeBase(variables, statements, [question for _, question in questions], name)


def parse_question(text: str) -> Conditional:
    """Read ``event``, ``event | condition``, or either within ``P( )``. A comma between formulas means 'and'."""
    if (match := _PROBABILITY.fullmatch(text.strip())) and not match["before"] and not match["after"]:
        text = match["inside"]
    sides = [[part.strip() for part in _parts(side, ",")] for side in _parts(text, r"\|")]
    if len(sides) > 2:
        raise InputError(f"{quoted(text)} has more than one '|', which means 'given'; for a choice, write 'or'")
    event, *condition = (
        parse_open_formula(parts[0] if len(parts) == 1 else " and ".join(f"({part})" for part in parts))
        for parts in sides
    )
    return Conditional(" | ".join(map(", ".join, sides)), event, *condition)


def _parts(text: str, separator: str, nested: bool = False) -> list[str]:
    """Split at each separator that stands outside quotes and, unless ``nested``, outside brackets."""
    parts, start, depth = [], 0, 0
    for match in re.finditer(rf"{QUOTED}|([({{])|([)}}])|({separator})", text):
        depth += bool(match[1]) - bool(match[2])
        if match[3] and (nested or not depth):
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _interval(before: str, after: str) -> tuple[float, float] | None:
    """Read what stands around P( ). A question has no interval."""
    shape = " ".join(f"{before}P{after}".translate(_SIGNS).lower().split()).rstrip(";")
    if re.fullmatch(r"p( ?=? ?\?)?", shape):
        return None
    if len(shape) > 200:
        raise InputError(f"cannot read the bounds; {_FORMS}")
    if match := re.fullmatch(rf"p ?(?:in|=) ?\[ ?({_NUMBER}) ?, ?({_NUMBER}) ?\]", shape):
        lowers, uppers = [_probability(match[1])], [_probability(match[2])]
    elif match := re.fullmatch(rf"(?:({_NUMBER}) ?(<=|>=|==?) ?)?p(?: ?(<=|>=|==?) ?({_NUMBER}))?", shape):
        sides = [(_probability(n), sign == "<=", sign == ">=") for n, sign in [match.group(1, 2)] if n]
        sides += [(_probability(n), sign == ">=", sign == "<=") for n, sign in [match.group(4, 3)] if n]
        lowers, uppers = (
            [n for n, _, is_upper in sides if not is_upper],
            [n for n, is_lower, _ in sides if not is_lower],
        )
    elif re.search("[<>](?!=)", shape):
        raise InputError("a strict inequality has no tight bounds; write <= or >=")
    else:
        raise InputError(f"cannot read the bounds in {quoted(f'{before}P(...){after}')}; {_FORMS}")
    if len(lowers) > 1 or len(uppers) > 1:
        raise InputError(f"the two signs must point the same way; {_FORMS}")
    if (lower := max(lowers, default=0.0)) > (upper := min(uppers, default=1.0)):
        raise InputError(f"the lower bound {lower:g} is above the upper bound {upper:g}")
    return lower, upper


def _probability(text: str) -> float:
    above, _, below = text.replace("%", "/100").partition("/")
    if not float(below or 1) or not 0 <= (value := float(above) / float(below or 1)) <= 1:
        raise InputError(f"a probability must lie between 0 and 1, and this is {text}")
    if 0 < value < SMALLEST or 1 - SMALLEST < value < 1:
        raise InputError(f"{text} is within {SMALLEST:g} of 0 or 1, and cannot be told from it")
    return value


def _declare(text: str, declared: dict[str, tuple[str, ...]]) -> None:
    if not re.fullmatch(r"[^{]*\sin\s*\{.*\}", text) or len((formula := parse_open_formula(text)).steps) > 1:
        raise InputError(f"cannot read {quoted(text)}; {_FORMS}")
    ((name, states),) = formula.atoms
    Variable(name, states).check()
    if name in declared or len(states) < 2:
        raise InputError(f"{quoted(name)} must be declared once, with at least two values")
    declared[name] = states


def _check_atoms(variables: Variables, conditionals: Iterable[tuple[int, Conditional]]) -> None:
    for line, conditional in conditionals:
        for atom in conditional.atoms:
            try:
                atom.resolved(variables)
            except InputError as error:
                is_plain = atom.name in variables.numbers and variables[variables.number(atom.name)].states is TRUTH
                cause = f"{quoted(atom.name)} is true or false; to give it values, add a line {atom.name} in {{a, b}}"
                raise InputError(cause if is_plain else error.cause, line=line) from None
    first: dict[str, str] = {}
    for name in variables.numbers:
        if first.setdefault(name.casefold(), name) != name:
            warn(f"{quoted(first[name.casefold()])} and {quoted(name)} are two different atoms")


def to_lines(model: KnowledgeBase) -> Iterator[str]:
    for name, states, _ in model.variables:
        if states is not TRUTH:
            yield f"{_written(name)} in {{{', '.join(map(_written, states))}}}"
    yield from (statement.text for statement in model.statements)
    yield from (f"P({question.text}) = ?" for question in model.questions)


def _written(name: str) -> str:
    is_plain = re.fullmatch(r"\w+", name) and name.lower() not in ("in", "not", "and", "or", "xor", "implies", "iff")
    return name if is_plain else f"'{name}'" if '"' in name else f'"{name}"'


def dump(model: KnowledgeBase) -> Iterator[str]:
    return (f"{line}\n" for line in to_lines(model))
