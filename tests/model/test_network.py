import math

import pytest

from gmtool import InputError, Network

COIN = [0.5, 0.5]


@pytest.mark.parametrize(
    ("kind", "tables", "message"),
    [
        ("markov-network", [(["a"], [1, 2, 3])], "shape"),
        ("markov-network", [(["a"], [1, -2])], "not negative"),
        ("markov-network", [(["a"], [1, math.nan])], "finite"),
        ("markov-network", [(["a", "a"], [COIN, COIN])], "twice"),
        ("markov-network", [(["c"], COIN)], "no variable 'c'"),
        ("bayesian-network", [(["a"], COIN)], "exactly one table"),
        ("bayesian-network", [(["a"], COIN), (["b"], [0.5, 0.6])], "sum to one"),
        ("bayesian-network", [(["b", "a"], [COIN, COIN]), (["a", "b"], [COIN, COIN])], "cycle: a -> b -> a"),
    ],
)
def test_an_unsound_network_cannot_be_made(kind, tables, message):
    with pytest.raises(InputError, match=message):
        Network.from_tables(kind, {"a": "xy", "b": "xy"}, tables)
