"""Completing the names of a model's variables and states in the shell."""

import warnings

import click

from gmtool import formats
from gmtool.errors import GmtoolError


def complete_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    """Complete a variable's name or, for an option that takes ``VAR=STATE``, both."""
    paths = [*(context.params.get("models") or ()), context.params.get("model"), *context.args]
    if not (path := next((path for path in paths if path and path != "-"), None)):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            model = formats.read(path)
    except GmtoolError:
        return []
    variables = [v for v in getattr(getattr(model, "potentials", model), "variables", ()) if not v.auxiliary]
    choices = [variable.name for variable in variables] or list(getattr(model, "names", ()))
    if parameter.metavar == "VAR=STATE":
        choices = [f"{variable.name}={state}" for variable in variables for state in variable.states]
    return [choice for choice in choices if choice.startswith(typed) and choice.isprintable()]
