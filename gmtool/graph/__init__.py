"""Questions about a graph alone: separation, and what follows from it."""
