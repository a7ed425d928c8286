"""From a finished journal to a trace. This runs when a view first asks."""
