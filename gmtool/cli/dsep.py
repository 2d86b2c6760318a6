"""``gmtool dsep``."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from gmtool.api.dsep import FINDS, Separation, dsep
from gmtool.cli import options, started
from gmtool.cli.completion import complete_names
from gmtool.cli.messages import harmless
from gmtool.cli.output import Output, Piece, Style, Views
from gmtool.cli.runner import for_each_model
from gmtool.cli.text import columns, styled

_FOUND = {
    "separator": "A minimal set that separates {x} from {y}",
    "backdoor": "A minimal set to adjust for, for the effect of {x} on {y}",
    "blanket": "The Markov blanket of {x}",
    "separated": "Separated from {x} given {given}",
}
_FIND_HELP = (
    "separator: a minimal set that separates X from Y. backdoor: a minimal set to adjust for, for the effect of X on "
    "Y. blanket: the Markov blanket of X. separated: all that is separated from X. local, pairwise: the graph's Markov "
    "statements."
)


def _names(names: Sequence[str] | None) -> str:
    return harmless(", ".join(names or ())) or "nothing"


def _table(answer: Separation, style: Style) -> Iterator[str]:
    sets = {"x": _names(answer.x), "y": _names(answer.y), "given": _names(answer.given)}
    if answer.statements is not None:
        yield from (f"{_names(s['x'])} ⊥ {_names(s['y'])} | {_names(s['given'])}" for s in answer.statements)
        yield from [] if answer.statements else ["The graph states no independence."]
    elif answer.find:
        found = "there is none" if answer.found is None else _names(answer.found) if answer.found else "the empty set"
        yield f"{_FOUND[answer.find].format(**sets)}: {styled(found, style, bold=True)}"
    elif answer.queries is not None:
        header, *rows = ([str(cell) for cell in row] for row in _csv(answer))
        yield from columns(header, rows, style)
    else:
        verdict = (
            styled("separated", style, colour="green")
            if answer.separated
            else styled("not separated", style, colour="red")
        )
        yield f"{sets['x']} and {sets['y']} are {verdict} given {sets['given']}."
        if answer.route:
            yield f"Open path: {styled(harmless(answer.route), style, bold=True)}"
            yield from (f"  {harmless(reason)}" for reason in answer.reasons or ())
        if test := answer.test:
            figures = (
                f"largest difference {test['largest_difference']:.3g}, {test['mutual_information']:.3g} nats shared"
            )
            yield f"In the distribution they are {'in' * test['independent']}dependent ({figures}; exact)."


def _csv(answer: Separation) -> Iterator[Sequence[object]]:
    if answer.statements is not None:
        yield "x", "y", "given"
        yield from ([", ".join(names) for names in statement.values()] for statement in answer.statements)
    elif answer.find:
        yield "find", "exists", "found"
        yield answer.find, _yes(answer.found is not None), ", ".join(answer.found or ())
    else:
        queries = [answer] if answer.queries is None else answer.queries
        yield "x", "y", "given", "separated", "path", *["independent"] * any(query.test for query in queries)
        for query in queries:
            sets = (", ".join(names or ()) for names in (query.x, query.y, query.given))
            yield (
                *sets,
                _yes(query.separated),
                query.route or "",
                *([_yes(query.test["independent"])] if query.test else []),
            )


def _yes(holds: bool | None) -> str:
    return "yes" if holds else "no"


def _titled(answer: Separation, style: Style) -> Piece:
    lines = [styled(harmless(answer.model or "model"), style, bold=True), *_table(answer, style)]
    return Piece("", "".join(f"{line}\n" for line in lines))


VIEWS = Views(_table, _csv, row=_titled)


@click.command("dsep")
@click.argument("model", type=options.FILE)
@click.argument("x", required=False, shell_complete=complete_names)
@click.argument("y", required=False, shell_complete=complete_names)
@options.repeated("-g", "--given", metavar="VAR", help="A variable, or several with commas, that is known.")
@click.option("--test", is_flag=True, help="Also say whether the independence holds in the model's numbers.")
@click.option("--find", type=click.Choice(list(FINDS), case_sensitive=False), help=_FIND_HELP)
@options.repeated("--hidden", metavar="VAR", help="A variable that a separator or back-door set may not use.")
@click.option("--queries", type=options.FILE, help="A file with a query on each line, as: X Y | GIVEN ...")
@click.option("--also", type=options.FILE, multiple=True, help="A further model or directory to ask. Repeatable.")
@options.encoding_option
@options.batch_options
@options.budget_options
@options.output_options(*VIEWS.formats)
def command(model: str, also: tuple[str, ...], format: str | None, as_json: bool, output: str, **asked: Any) -> int:
    """Say whether X and Y are separated in MODEL's graph, and if not, why not.

    X and Y are variables, or sets with commas between the names. MODEL is a file, a directory, or a bare graph.

    \b
    Examples:
      gmtool dsep sample_models/greenhouse.bif heatwave vents --given alarm
      gmtool dsep sample_models/greenhouse.bif pump leaves --find backdoor
      gmtool dsep 'A -> B; B -> C' A C --given B
    """
    target = Output.of(VIEWS.formats, format, as_json, output)
    return for_each_model([model, *also], lambda path: dsep(path, **asked, started=started()), VIEWS, target)
