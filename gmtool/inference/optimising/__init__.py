"""The best assignment of a model that is too wide to eliminate: search from below, and bounds from above."""
