"""The module tree as it ran, and the rows that a summary shows of it."""
