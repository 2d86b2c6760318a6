"""Learning from rows: coding columns, scores and tests, structure, parameters and classifiers. All by index."""
