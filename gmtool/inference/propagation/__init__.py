"""Inference with tables of bounded size: mini-buckets, and message passing on graphs of clusters."""
