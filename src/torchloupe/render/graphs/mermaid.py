"""A diagram as a Mermaid flowchart."""

import re
from collections import defaultdict

from torchloupe.analysis.graphs.diagram import Diagram, Group
from torchloupe.analysis.graphs.stubs import stub_tags
from torchloupe.analysis.wording import printable
from torchloupe.render.graphs.style import ROUND_KINDS, Style

_ARROWS = {"data": "-->", "carried": "-.->", "saved": "---", "view": "-.->"}


def mermaid_text(diagram: Diagram, style: Style) -> str:
    theme, tags = style.theme, stub_tags(diagram)
    lines = ['%%{init: {"theme": "dark"}}%%'] if style.theme_name == "dark" else []
    lines.append(f"flowchart {style.direction}")
    if style.lines:
        lines.append(f"notes[{_label([text for text, _ in style.lines])}]")
    members: defaultdict[str | None, list[str | Group]] = defaultdict(list)
    for node in diagram.nodes:
        title, *details = node.label.split("\n")
        title += f" · {node._class_name}" if node._class_name else ""
        label = _label([title, *details, *tags.get(node.id, [])])
        box = f"([{label}])" if node.kind in ROUND_KINDS else f"({label})"
        members[node._group].append(node.id + box)
    for group in diagram.groups:
        members[group.parent].append(group)
    pending = members[None][::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, Group):
            words = [item.label, item.class_name, f"×{item.count:,}" if item.count > 1 else ""]
            lines.append(f"subgraph {item.id}[{_label([' '.join(filter(None, words))])}]")
            pending += ["end", *reversed(members[item.id])]
        else:
            lines.append(item)
    for edge in diagram.edges:
        if edge.kind != "stub":
            text = f"next turn {edge.label}".strip() if edge.kind == "carried" else edge.label
            label = f"|{_label([text])}|" if text else ""
            lines.append(f"{edge.source} {_ARROWS[edge.kind]}{label} {edge.target}")
    for node in diagram.nodes:
        fill, border = style.colors(node)
        lines.append(f"style {node.id} fill:{fill},stroke:{border},color:{theme.ink}")
    return "\n".join(lines) + "\n"


def _label(lines: list[str]) -> str:
    """Quote lines, writing by number each character that Mermaid, Markdown or HTML would read."""
    special = r"""["#&<>`\\|*$%:;~\[\]{}]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)\.(?= )"""
    escaped = [re.sub(special, lambda m: f"#{ord(m[0])};", printable(line)) for line in lines]
    return f'"{"<br/>".join(escaped) or " "}"'
