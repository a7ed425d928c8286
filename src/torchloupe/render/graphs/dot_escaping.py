"""Keeping a user's text as text in DOT."""

import html
import re

from torchloupe.analysis.wording import printable, shortened

_MAX_TEXT = 300


def escaped(text: str) -> str:
    """Escape text for an HTML-like label, in which Graphviz still expands backslashes."""
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(text))  # XML has no such characters
    text = shortened(text, _MAX_TEXT)
    return html.escape(text.replace("\\", "\\\\")).replace("]", "&#93;") or " "
