"""Inference on discrete factors. Everything here goes by index; `gmtool.api` deals in names."""
