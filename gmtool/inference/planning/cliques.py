"""The junction tree of an elimination order, for showing to people. The engine itself works on pairwise steps."""

from collections.abc import Sequence

from gmtool.model.factors import Scope


def junction_tree(scopes: Sequence[Scope], order: Sequence[int]) -> tuple[list[set[int]], list[tuple[int, int]]]:
    """Return the maximal cliques, and edges under which the cliques that hold a variable are connected.

    Each variable's bucket is a clique, joined to the bucket of its next variable; a bucket that a child's clique
    contains is merged into it. Kask, Dechter, Larrosa and Dechter (2005), "Unifying tree decompositions".
    """
    position = {variable: at for at, variable in enumerate(order)}
    buckets = {variable: {variable} for variable in order}
    senders: dict[int, list[int]] = {variable: [] for variable in order}
    for scope in filter(None, scopes):
        buckets[min(scope, key=position.__getitem__)].update(scope)
    cliques: list[set[int]] = []
    edges = []
    for variable in order:
        bucket = buckets[variable]
        own = next((sender for sender in senders[variable] if bucket <= cliques[sender]), len(cliques))
        if own == len(cliques):
            cliques.append(bucket)
        edges += [(sender, own) for sender in senders[variable] if sender != own]
        if rest := bucket - {variable}:
            receiver = min(rest, key=position.__getitem__)
            buckets[receiver].update(rest)
            senders[receiver].append(own)
    return cliques, edges
