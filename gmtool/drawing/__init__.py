"""Pictures of models: plain values, their DOT text, and Graphviz."""
