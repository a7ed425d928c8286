"""A `.net` file as a torch module that computes what the runtime does."""
