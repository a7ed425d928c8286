"""Real architectures, each put through every view. `make zoo` runs them all."""
