"""Random models, for hypothesis and for seeded tests."""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st

from gmtool import Network
from gmtool.inference.planning import planner

SAMPLES = Path(__file__).parents[1] / "sample_models"
seeds = st.integers(0, 2**32 - 1)


def _entries(random, shape, zeros, extreme):
    table = random.choice([0.25, 0.5, 1.0, 3.0], shape) if random.random() < 0.3 else random.random(shape) + 0.01
    if extreme:
        table = table * 10.0 ** random.choice([-305, -200, -100, 0, 0, 100, 300], shape)
    return table * (random.random(shape) >= zeros)


def _states(random, count, most_states):
    return {f"v{i}": [f"s{j}" for j in range(random.integers(1, most_states + 1))] for i in range(count)}


def markov_network(random, count, zeros=0.0, extreme=False, most_states=3):
    """One-state and unused variables, constant factors and repeated scopes all occur."""
    states, tables = _states(random, count, most_states), []
    for _ in range(random.integers(0, 2 * count + 2)):
        scope = random.choice(list(states), min(count, random.choice([0, 1, 2, 2, 2, 3, 3])), replace=False).tolist()
        tables.append((scope, _entries(random, [len(states[name]) for name in scope], zeros * bool(scope), extreme)))
    return Network.from_tables("markov-network", states, tables)


def bayesian_network(random, count, zeros=0.0, most_states=3):
    states, tables = _states(random, count, most_states), []
    order = random.permutation(list(states)).tolist()
    for position, child in enumerate(order):
        scope = [*random.choice(order[:position], random.integers(0, min(position, 3) + 1), replace=False), child]
        table = _entries(random, [len(states[name]) for name in scope], zeros, False)
        table[..., 0] += table.sum(axis=-1) == 0
        tables.append((scope, table / table.sum(axis=-1, keepdims=True)))
    return Network.from_tables("bayesian-network", states, tables)


def grid(rows, columns, size=2, coupling=1.0, seed=0):
    random = np.random.default_rng(seed)
    cells = [(row, column) for row in range(rows) for column in range(columns)]
    edges = [((r, c), (r + dr, c + dc)) for r, c in cells for dr, dc in ((0, 1), (1, 0))]
    scopes = [[str(cell)] for cell in cells] + [[str(a), str(b)] for a, b in edges if b[0] < rows and b[1] < columns]
    tables = [(scope, np.exp(coupling * random.uniform(-1, 1, [size] * len(scope)))) for scope in scopes]
    return Network.from_tables("markov-network", {str(cell): range(size) for cell in cells}, tables)


def as_uai(network):
    lines = ["MARKOV", len(network.variables), *network.factors.sizes, len(network.factors)]
    lines += [" ".join(map(str, (len(scope), *scope))) for scope, _ in network.factors]
    lines += [" ".join(map(str, (table.size, *table.flat))) for _, table in network.factors]
    return "\n".join(map(str, lines))


@st.composite
def networks(draw, kinds=("markov", "bayesian"), extremes=True, most=6):
    random, count = np.random.default_rng(draw(seeds)), draw(st.integers(1, most))
    zeros = draw(st.sampled_from([0.0, 0.15, 0.4]))
    if draw(st.sampled_from(kinds)) == "bayesian":
        return bayesian_network(random, count, zeros)
    return markov_network(random, count, zeros, extreme=extremes and draw(st.booleans()))


def names_in(network, least=0, most=None):
    return st.lists(st.sampled_from(list(network.variables.numbers)), min_size=least, max_size=most, unique=True)


@st.composite
def cases(draw, **options):
    """A network and some evidence, which may be impossible."""
    network = draw(networks(**options))
    observed = [network.variables[network.variables.number(name)] for name in draw(names_in(network, most=2))]
    return network, {variable.name: draw(st.sampled_from(variable.states)) for variable in observed}


@st.composite
def damaged(draw, data, words=()):
    """A sound file with a few pieces cut, repeated, moved or replaced."""
    junk = [b"", b" ", b"\n", b'"', b"-1", b"0", b"1e999", b"1e-999", b"nan", b"9" * 30, b"\xff", b"\0", b"/*", b"//"]
    junk += [bytes([byte]) for byte in b"{}()[]<>;,|=&%#\\.+"] + [word.encode() for word in words]
    for _ in range(draw(st.integers(1, 3))):
        start, source = draw(st.integers(0, len(data))), draw(st.integers(0, len(data)))
        stop = start + draw(st.sampled_from([0, 1, 1, 2, 5, 20, 80, len(data)]))
        data = data[:start] + draw(st.sampled_from([*junk, data[source : source + 40]])) + data[stop:]
    return data


@contextmanager
def cramped(seed):
    """Slice some variables at random, and cut every plan into segments."""

    def fit(self, *_):
        random = np.random.default_rng(seed)
        for variable in np.flatnonzero((random.random(len(self.sizes)) < 0.4) & (self.sizes > 1)).tolist():
            self.sliced.add(variable)
            self.tree.resize(variable, 1)
        self.search.anneal(self.tree, 1e4)
        cut = [p._replace(segments=[p.steps[at : at + 2] for at in range(0, len(p.steps), 2)]) for p in self._plans()]
        return self._schedule(cut, 0)

    with patch.object(planner._Fitter, "fit", fit if seed % 2 else planner._Fitter.fit):
        yield
