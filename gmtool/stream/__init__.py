"""The answer stream: solvers yield improving answers, and one driver holds them to a budget."""
