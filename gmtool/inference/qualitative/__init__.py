"""Reasoning without numbers: the signs of influences, and orders of magnitude."""
