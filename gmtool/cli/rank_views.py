"""The ranks that ``infer`` finds, as a table and as CSV."""

from collections.abc import Iterator, Sequence

from gmtool.api.infer_ranks import Ranks
from gmtool.cli.messages import harmless
from gmtool.cli.output import Style, Views, with_guarantee
from gmtool.cli.text import columns, condition_lines, guarantee_line, title_line


def _table(answer: Ranks, style: Style) -> Iterator[str]:
    scale = f", as powers of {answer.epsilon:g}" if answer.epsilon else ""
    yield title_line(answer, f"ranks of surprise{scale}", style)
    yield from condition_lines(answer)
    yield from (f"constraint: {harmless(text)}" for text in answer.constraints or ())
    yield ""
    if ranks := {name: own for name, own in (answer.ranks or {}).items() if name not in answer.evidence}:
        rows = (
            ["" if at else name, state, str(own[state])] for name, own in ranks.items() for at, state in enumerate(own)
        )
        yield from columns(["variable", "state", "rank"], rows, style)
        yield ""
    if answer.defaults:
        yield from columns(
            ["normally", "strength"], ([d["conclusion"], str(d["strength"])] for d in answer.defaults), style
        )
        yield ""
    if worlds := answer.explanations:
        states = [[name, *(world["assignment"][name] for world in worlds)] for name in worlds[0]["assignment"]]
        yield from columns(["variable", *(f"rank {world['rank']}" for world in worlds)], states, style)
        yield ""
    yield f"rank of the evidence: {answer.evidence_rank}"
    yield guarantee_line(answer, style)


def _csv(answer: Ranks) -> Iterator[Sequence[object]]:
    given = answer.evidence_rank
    if answer.explanations:
        yield "explanation", "variable", "state", "rank", "evidence_rank"
        for number, world in enumerate(answer.explanations, start=1):
            yield from ((number, name, state, world["rank"], given) for name, state in world["assignment"].items())
    elif answer.ranks:
        yield "variable", "state", "rank", "evidence_rank"
        yield from ((name, state, rank, given) for name, own in answer.ranks.items() for state, rank in own.items())
    else:
        yield from (["evidence_rank"], [given])


VIEWS = Views(_table, with_guarantee(_csv))
