"""Dempster-Shafer belief functions, and certainty factors."""
