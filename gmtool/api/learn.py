"""``gmtool.learn``."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from gmtool.api.learn_request import MODELS, Request
from gmtool.api.rows import Rows, label_of_rows
from gmtool.errors import UsageError, blaming
from gmtool.stream.budget import Budget


def learn(data: Rows | Mapping[str, Any], **options: Any) -> Any:
    """Learn a model from rows: a CSV, TSV or Parquet file, or the ``Data`` that ``sample`` returns.

    The options are the command's, such as ``method="pc"``, ``require=[("A", "B")]``, ``tiers=[["A"], ["B", "C"]]`` or
    ``cuts={"age": [18, 65]}``; ``Request`` lists them. ``time_limit`` and the other limits are as for ``infer``.
    The answer's fields depend on ``model``, and its ``network`` is what was learned. A model of sequences also takes
    a mapping from names to columns.
    """
    budget = Budget.taken_from(options)
    request = Request(**options)
    if isinstance(data, Mapping) and request.model in ("network", "hybrid"):
        raise UsageError(f"--model {request.model} takes a file or a Data, and no mapping of columns")
    with blaming(None if isinstance(data, Mapping) else label_of_rows(data)):
        return import_module(f"gmtool.api.{MODELS[request.model].module}").learned(data, request, budget)
