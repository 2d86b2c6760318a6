"""The ``gmtool`` command itself, and turning errors into exit statuses."""

import sys
import warnings
from contextlib import suppress
from importlib import import_module
from itertools import pairwise

import click

import gmtool
from gmtool.cli.messages import complain, show_warning
from gmtool.errors import GmtoolError, GmtoolWarning, require_one_of

# Each is the function `command` of the module of its name.
COMMANDS = {
    "infer": "Posteriors, the probability of evidence, and best explanations.",
    "sample": "Draw rows from a network.",
    "dsep": "Say whether variables are separated, and find sets that separate.",
    "learn": "Learn a network from a table of data.",
    "predict": "Apply a network to each row of a table.",
    "credal-bounds": "Lower and upper probabilities in a credal network.",
    "solve-mdp": "Policies with certain bounds, for MDPs and POMDPs.",
    "decide": "Best decisions in influence diagrams and decision trees.",
    "track": "Filter, smooth, decode and forecast sequences.",
    "belief": "Combine belief functions, or chain certainty factors.",
    "info": "Describe or validate models.",
    "convert": "Write models in another format.",
    "draw": "Draw models.",
    "bench": "Run and score solvers on competition instances.",
}
INTERRUPTED = 130
_CLOSED_PIPE = 141


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS and ctx.resilient_parsing:  # the shell is completing it
            return None
        require_one_of(COMMANDS, cmd_name, "command")
        command: click.Command = import_module(f"gmtool.cli.{cmd_name.replace('-', '_')}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with 1, which means bad input
            return _CLOSED_PIPE


@click.group(
    "gmtool", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(gmtool.__version__, message="%(prog)s %(version)s")
def group() -> None:
    """Ask questions of probabilistic graphical models.

    \b
    Example:
      gmtool infer sample_models/greenhouse.bif -e leaves=wilted -q pump

    \b
    To complete commands, options and variables with Tab (for zsh or fish, name that shell instead):
      eval "$(_GMTOOL_COMPLETE=bash_source gmtool)"
    """


def run(arguments: list[str], program: str = "gmtool") -> int:
    """Run a command line, and return its exit status with all output flushed."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", GmtoolWarning)
        warnings.showwarning = show_warning
        try:
            status = _status_of(arguments, program)
            sys.stdout.flush()
        except BrokenPipeError:
            status = _CLOSED_PIPE
        except OSError as error:
            complain(f"cannot write the output: {error.strerror}")
            status = 1
    with suppress(OSError):
        sys.stderr.flush()
    return status


def _status_of(arguments: list[str], program: str) -> int:
    as_json = bool({"--json", "--format=json"} & set(arguments)) or ("--format", "json") in pairwise(arguments)
    command = group if program == "gmtool" else import_module("gmtool.cli.competition").command
    try:
        return int(command.main(arguments, program, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        complain(" ".join(error.format_message().split()) + hint, as_json=as_json)
        return error.exit_code
    except GmtoolError as error:
        complain(str(error), as_json=as_json)
        return error.exit_status
    except click.Abort:
        return INTERRUPTED
