"""Inference and learning over time: chains of states, Kalman filters and particles."""
