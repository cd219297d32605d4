"""Generic causal probabilistic networks."""
