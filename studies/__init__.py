"""The two papers' experiments. Their non-causal protocols exist only here, labelled."""
