"""A table described once, and drawn as text, HTML, Markdown or CSV."""
