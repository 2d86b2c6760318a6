"""Probabilistic logic: the bounds that statements about formulas put on other formulas."""
