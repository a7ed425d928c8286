"""How each torch op is built from the runtime's few functions."""
