"""Choosing the arrows that become tags, because they would run the length of the picture."""

from collections import defaultdict

from torchloupe.analysis.graphs.diagram import Diagram, Edge

# Rows are counted and not arrows, which spares the forks of an Inception block.
MAX_USER_ROWS = 4
MAX_SOURCE_ROWS = 8
_MAX_NAMED_TAGS = 3


def mark_stubs(diagram: Diagram) -> None:
    """Keep a much-used value's shallowest arrows, and a much-fed node's deepest."""
    rows = diagram.rows()
    leaving: defaultdict[str, list[Edge]] = defaultdict(list)
    arriving: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in diagram.edges:
        if edge.kind == "data":
            leaving[edge.source].append(edge)
    for edges in leaving.values():
        used_at = {rows[edge.target] for edge in edges}
        top = min(used_at)
        for edge in edges:
            if len(used_at) > MAX_USER_ROWS and rows[edge.target] > top:
                edge.kind = "stub"
            else:
                arriving[edge.target].append(edge)
    for edges in arriving.values():
        made_at = {rows[edge.source] for edge in edges}
        if len(made_at) > MAX_SOURCE_ROWS:
            bottom = max(made_at)
            for edge in edges:
                if rows[edge.source] < bottom:
                    edge.kind = "stub"


def stub_tags(diagram: Diagram) -> dict[str, list[str]]:
    """Return by node the tags that stand for its stubs, at both of their ends."""
    titles = {node.id: node.label.partition("\n")[0] for node in diagram.nodes}
    sources: defaultdict[str, list[str]] = defaultdict(list)
    targets: defaultdict[str, list[Edge]] = defaultdict(list)
    for edge in diagram.edges:
        if edge.kind == "stub":
            sources[edge.target].append(edge._name or titles[edge.source])
            targets[edge.source].append(edge)
    tags: dict[str, list[str]] = {}
    for node, names in sources.items():
        is_few = len(names) <= _MAX_NAMED_TAGS
        tags[node] = [f"← {name}" for name in names] if is_few else [f"← {len(names)} earlier"]
    for node, edges in targets.items():
        name = edges[0]._name or titles[node]
        tag = f"{name} → {len(edges)} more" if len(edges) > 1 else f"→ {titles[edges[0].target]}"
        tags.setdefault(node, []).append(tag)
    return tags
