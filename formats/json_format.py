"""gmtool's own format: one JSON object, with the format's version and the model's kind."""

import json
from collections.abc import Iterator
from functools import reduce
from importlib import import_module
from operator import or_
from types import ModuleType
from typing import Any

import msgspec

from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.variables import first_repeat

from .json_document import VERSION
from .source import Source

# Each module has DOCUMENTS, to_model(document) and from_model(model).
KINDS = {
    **dict.fromkeys(("bayesian-network", "markov-network", "factor-graph", "chain-graph", "graph"), "json_networks"),
    "credal-network": "json_credal",
    **dict.fromkeys(("influence-diagram", "decision-tree"), "json_decisions"),
    **dict.fromkeys(("mdp", "imprecise-mdp", "pomdp"), "json_mdp"),
    "hybrid-network": "json_hybrid",
    **dict.fromkeys(("dynamic-network", "hmm", "state-space", "crf"), "json_temporal"),
    **dict.fromkeys(("belief-functions", "belief-network", "belief-hierarchy", "certainty-factors"), "json_belief"),
    **dict.fromkeys(("qualitative-network", "ranking-network"), "json_qualitative"),
    "probabilistic-logic": "json_logic",
}
_LINE = 100
_NESTED = {dict, list, tuple}
_encoded = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def parse(source: Source) -> Model:
    value = load_json(source.text())
    if isinstance(value, dict) and "gmtool" not in value and ("SilverDecisions" in value or "trees" in value):
        return _module("silver_decisions").to_tree(value, source.label)
    if isinstance(value, dict) and "gmtool" not in value and "cpds" in value:
        return _module("pgmpy_json").to_network(value)
    if not isinstance(value, dict) or "gmtool" not in value:
        raise InputError(f'this JSON is no model: a model is an object with "gmtool": {VERSION} and a "kind"')
    if value["gmtool"] != VERSION:
        found = quoted(json.dumps(value["gmtool"]))
        raise InputError(f"the file is in version {found} of the format, and this gmtool reads version {VERSION}")
    if not isinstance(kind := value.get("kind", ""), str) or kind not in KINDS:
        raise InputError(f"there is no kind of model {quoted(str(kind))}{suggestion(str(kind), KINDS)}")
    value.pop("$schema", None)  # for editors
    module = _module(KINDS[kind])
    try:
        document = msgspec.convert(value, reduce(or_, module.DOCUMENTS))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`", "'")) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    return module.to_model(document)


def load_json(text: str) -> Any:
    """Parse with the standard library, since msgspec lets a repeated key replace the earlier one in silence."""

    def as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            raise InputError(f"the key {quoted(first_repeat(key for key, _ in pairs))} stands twice in one object")
        return result

    def refuse(constant: str) -> None:
        raise InputError(f"{constant} is not a number that a model can hold")

    try:
        return json.loads(text, object_pairs_hook=as_object, parse_constant=refuse)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON: {error.msg}", line=error.lineno) from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds a number with thousands of digits") from None


def dump(model: Model) -> Iterator[str]:
    document = msgspec.to_builtins(_module(KINDS[model.kind]).from_model(model))
    head = {key: document[key] for key in ("gmtool", "kind", "name", "comment") if key in document}
    yield from _laid_out(head | document, "", whole_line=True)
    yield "\n"


def schema() -> dict[str, Any]:
    """Return the JSON Schema of the format, which is published as docs/gmtool.schema.json."""
    documents = [document for name in dict.fromkeys(KINDS.values()) for document in _module(name).DOCUMENTS]
    result = msgspec.json.schema(reduce(or_, documents))
    for document in documents:
        result["$defs"][document.__name__]["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A gmtool model", **result}


def _module(name: str) -> ModuleType:
    return import_module(f"{__package__}.{name}")


def _laid_out(value: Any, indent: str, whole_line: bool = False) -> Iterator[str]:
    """Yield JSON as a person would type it: on one line what is short or has no parts, and else a part a line."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    is_flat = _NESTED.isdisjoint(map(type, parts))
    may_fit = not whole_line and (is_flat or (len(parts) <= 8 and _may_fit([value], _LINE // 2)))
    if may_fit and (len(line := _encoded(value)) + len(indent) <= _LINE or is_flat):
        yield line
        return
    is_object = isinstance(value, dict)
    for number, (key, part) in enumerate(value.items() if is_object else enumerate(value)):
        opening = "," if number else "{" if is_object else "["
        yield f"{opening}\n{indent}  {_encoded(key)}: " if is_object else f"{opening}\n{indent}  "
        yield from _laid_out(part, indent + "  ")
    yield f"\n{indent}" + ("}" if is_object else "]")


def _may_fit(values: list[Any], most: int) -> bool:
    """Whether there are at most so many values at all depths, which spares encoding a large table at every level."""
    for value in values:
        if type(value) in _NESTED:
            if len(values) + len(value) > most:
                return False
            values += value.values() if isinstance(value, dict) else value
    return True
