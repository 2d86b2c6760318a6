"""Evidence and query files: JSON, or the UAI competitions' ``.evid`` and ``.query``."""

import json
import re
from typing import Any

from gmtool.errors import InputError, blaming, quoted

from .source import PathLike, label_of, load

Case = list[tuple[str, str]]  # a list, so that a variable observed twice is not silently dropped


def read_evidence(path: PathLike, encoding: str = "utf-8") -> list[Case]:
    """Return the file's cases, each as pairs of a variable and its state.

    A UAI file is a count and that many pairs (2008 and later, or 2006 with a comment first), or a number of cases,
    each of that form (2010). Where both readings fit, the file has cases if its first line is a lone number and
    each further line is a case.
    """
    with blaming(label_of(path)):
        text = load(path, encoding).text()
        if text.lstrip().startswith(("{", "[")):
            observed = _json(text)
            objects = observed if isinstance(observed, list) else [observed]
            if not objects or not all(isinstance(one, tuple) for one in objects):
                raise InputError('evidence in JSON is one object, such as {"smoke": "yes"}, or a list of such cases')
            return [[(name, _name(state)) for name, state in one] for one in objects]
        lines = _numbers_by_line(text)
        numbers = [number for line in lines for number in line]
        if not numbers:
            return [[]]
        by_line = lines[0] == [len(lines) - 1] and all(_is_case(line) for line in lines[1:]) and len(lines) > 2
        if _is_case(numbers) and not by_line:
            return [_pairs(numbers)]
        cases, at = [], 1
        while at < len(numbers):
            cases.append(numbers[at : at + 1 + 2 * numbers[at]])
            at += 1 + 2 * numbers[at]
        if at != len(numbers) or len(cases) != numbers[0]:
            raise InputError(f"the file announces {numbers[0]} observations, but {len(numbers) - 1} numbers follow")
        return [_pairs(case) for case in cases]


def read_query(path: PathLike, encoding: str = "utf-8") -> list[str]:
    with blaming(label_of(path)):
        text = load(path, encoding).text()
        if text.lstrip().startswith(("{", "[")):
            if not isinstance(names := _json(text), list):
                raise InputError('a query in JSON is one list, such as ["lung", "tub"]')
            return [_name(name) for name in names]
        count, *variables = [number for line in _numbers_by_line(text) for number in line] or [0]
        if count != len(variables):
            raise InputError(f"the file announces {count} variables, but {len(variables)} follow")
        return list(map(str, variables))


def _is_case(numbers: list[int]) -> bool:
    return len(numbers) == 1 + 2 * numbers[0]


def _pairs(case: list[int]) -> Case:
    return [(str(variable), str(state)) for variable, state in zip(case[1::2], case[2::2], strict=True)]


def _numbers_by_line(text: str) -> list[list[int]]:
    """Return the numbers of each line that has any."""
    uncommented = re.sub(r"/\*.*?(\*/|\Z)|#[^\n]*", lambda match: "\n" * match[0].count("\n"), text, flags=re.DOTALL)
    lines = []
    for number, line in enumerate(uncommented.splitlines(), start=1):
        words = line.replace(",", " ").split()
        if wrong := next((word for word in words if not re.fullmatch("[0-9]{1,18}", word)), None):
            raise InputError(f"expected a whole number, found {quoted(wrong)}; to use names, write JSON", line=number)
        if words:
            lines.append(list(map(int, words)))
    return lines


def _json(text: str) -> Any:
    """Parse JSON with numbers left as they were typed, since they are names, and objects as tuples of pairs."""
    try:
        return json.loads(text, parse_int=str, parse_float=str, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON: {error.msg}", line=error.lineno) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def _name(value: object) -> str:
    if not isinstance(value, str | bool):
        raise InputError("expected the name of a variable or a state, found null, a list or an object")
    return value if isinstance(value, str) else str(value).lower()
