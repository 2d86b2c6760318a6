"""Names as the cells of a CSV file."""

import re

# A spreadsheet runs a cell that starts like a formula. A sign before plain digits, as in -1 or +2_5, is harmless.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?![\d\s.,_+-]*(?:[eE][+-]?\d+)?\Z))")


def as_cell(text: str) -> str:
    """Return text that a spreadsheet will show and not run: an apostrophe goes before what looks like a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undo ``as_cell``."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
