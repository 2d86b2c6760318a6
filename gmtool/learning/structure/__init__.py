"""Finding a graph: by its score, by tests of independence, or as a tree."""
