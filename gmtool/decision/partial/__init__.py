"""Partially observed MDPs, in which the agent acts on a belief."""
