"""Bounds in credal networks. Everything here goes by index, and every question is put as some upper expectations."""
