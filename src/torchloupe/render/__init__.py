"""Facts in; text, pictures and pages out. Nothing here imports torch."""
