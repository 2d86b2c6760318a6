"""The sizes past which learning refuses its input. docs/limits.md lists them for users."""

COLUMNS = 2_000  # in a search for a graph
STATES = 1_000  # of one column
SEARCHED_ENTRIES = 1 << 16  # in a table that a search or a test considers
TABLE_ENTRIES = 1 << 24  # in a table of a given graph
EXACT_COLUMNS = 25
ROW_ENTRIES = 1 << 22  # in the largest table that inference on one row needs
REPEATS = 10_000  # folds, bootstrap samples and restarts
