"""The sizes past which input is refused, before memory is spent on it. docs/limits.md lists them for users."""

FILE_BYTES = 4 << 30
# A gzip file may unpack to any size up to the first figure, and beyond it only while it stays below the ratio.
GZIP_FREE_BYTES = 256 << 20
GZIP_RATIO = 200
STATES = 1 << 24  # over all the variables of a model
TABLE_AXES = 64  # NumPy's own limit
TABLE_ENTRIES = 1 << 27  # over all the tables of a model
EDGES = 10_000_000  # in a bare graph
LISTED_NAMES = 10_000_000  # in a list of Markov statements
DRAWN_NODES = 5000
JOINT_ENTRIES = 1 << 20
EXPLANATIONS = 100_000
