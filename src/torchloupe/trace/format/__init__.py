"""The saved form of a trace, which docs/saving.md specifies."""
