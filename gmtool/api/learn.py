"""``gmtool.learn``."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from gmtool.api.learn_request import MODELS, Request
from gmtool.api.rows import Rows, label_of_rows
from gmtool.errors import blaming
from gmtool.stream.budget import Budget


def learn(data: Rows, **options: Any) -> Any:
    """Learn a model from rows: a CSV, TSV or Parquet file, or the ``Data`` that ``sample`` returns.

    The options are the command's, such as ``method="pc"``, ``require=[("A", "B")]``, ``tiers=[["A"], ["B", "C"]]`` or
    ``cuts={"age": [18, 65]}``; ``Request`` lists them. ``time_limit`` and the other limits are as for ``infer``.
    The answer's fields depend on ``model``, and its ``network`` is what was learned.
    """
    budget = Budget(**{field.name: options.pop(field.name) for field in fields(Budget) if field.name in options})
    request = Request(**options)
    with blaming(label_of_rows(data)):
        return import_module(f"gmtool.api.{MODELS[request.model].module}").learned(data, request, budget)
