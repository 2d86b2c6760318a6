"""Writing the UAI format, which has numbers for names."""

from collections.abc import Iterator

from gmtool.errors import warn
from gmtool.model.network import Kind, Network

from .writing import lines, number_rows, warn_of_auxiliaries


def dump(network: Network) -> Iterator[str]:
    factors = network.factors
    warn_of_auxiliaries(network, "uai")
    if any(
        (name, states) != (str(number), tuple(map(str, range(len(states)))))
        for number, (name, states, _) in enumerate(network.variables)
    ):
        warn("uai keeps no names: the variables and their states are numbered from 0, in their present order")
    header = "BAYES" if network.kind is Kind.BAYESIAN else "MARKOV"
    yield f"{header}\n{len(factors.sizes)}\n{' '.join(map(str, factors.sizes.tolist()))}\n{len(factors)}\n"
    yield from lines(" ".join(map(str, (len(scope), *scope))) for scope in factors.scopes)
    for _, table in factors:
        yield f"\n{table.size}\n"
        yield from lines(number_rows(table))
