"""The conditions and the query of ``infer``, for the calculi that answer one case of evidence."""

from gmtool.api.asked import Asked
from gmtool.api.conditions import Conditions, ManyCases, query_of
from gmtool.errors import InputError
from gmtool.model.network import Network


def conditions_of(network: Network, asked: Asked) -> Conditions:
    try:
        return Conditions.of(
            network, None, asked.evidence, asked.evidence_file, None, asked.do, asked.constraint, asked.constraint_file
        )
    except ManyCases as many:  # which would be answered case by case, in probabilities
        raise InputError(many.cause, file=many.file) from None


def queried(network: Network, asked: Asked) -> list[int]:
    return [*query_of(network.variables, asked.query, asked.query_file)] or [*network.variables.numbers.values()]
