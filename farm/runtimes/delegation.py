"""How much of a model a provider took, from the list of its nodes."""

import itertools

from farm.results.reading import Delegation, Operator


def count_delegation(operators: list[Operator], provider: str) -> Delegation:
    taken = [operator for operator in operators if operator.provider == provider]
    stretches = sum(on == provider for on, _ in itertools.groupby(operator.provider for operator in operators))
    partitions = len({operator.partition for operator in taken} - {None}) or stretches
    evidence = f"The runtime's profile has {len(taken)} of {len(operators)} nodes on {provider}."
    return Delegation.counted(len(taken), len(operators), partitions, evidence)
