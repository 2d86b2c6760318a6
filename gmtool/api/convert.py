"""``gmtool.convert``."""

from gmtool import formats
from gmtool.api.loading import any_model, graph_of, label_of, loaded_network
from gmtool.errors import UsageError, blaming, warn
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.stream.job import Job


def convert(
    model: Model | PathLike,
    target: PathLike,
    *,
    format: str | None = None,
    steps: int | None = None,
    encoding: str = "utf-8",
) -> None:
    """Write a model in the format that is given, or that the target's extension names.

    Names and the order of states are kept where the format can; what it cannot keep is said in a ``GmtoolWarning``.
    With ``steps``, a dynamic model is unrolled into a static one.
    """
    name = formats.writable_format(target, format).name
    with blaming(label_of(model)):
        found = any_model(model, encoding)
        if steps is not None:
            if steps < 1 or not hasattr(found, "unrolled"):
                raise UsageError("--steps must be at least 1" if steps < 1 else f"{found.described} cannot be unrolled")
            found = found.unrolled(steps)
        elif hasattr(found, "unrolled") and name not in ("json", "dot"):
            raise UsageError(f"{name} has no time; give --steps T to unroll the model, or write json")
        if name == "dot" and found.kind != "graph":
            found = graph_of(found)
            warn("dot keeps the graph alone, without states or numbers")
        elif name == "uai" and found.kind == "chain-graph":
            with Job() as job:
                found = loaded_network(found, encoding, job)
            warn("uai has no chain graphs, so this is a Markov network with the same distribution")
        formats.write(found, target, name)
