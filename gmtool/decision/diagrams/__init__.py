"""Influence diagrams and decision trees."""
