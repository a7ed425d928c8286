"""What a closed block is called, and which family it is coloured as."""

from functools import lru_cache

from torchloupe.analysis.graphs.blocks import Block
from torchloupe.analysis.graphs.families import family_of
from torchloupe.analysis.graphs.flow import Flow


def block_names(flow: Flow, block: Block, prefix: str) -> tuple[str, str]:
    """Return the title and the class of a block, inside the module that `prefix` names."""
    if block.kind == "bookkeeping":
        return "indices and masks", ""
    if block.kind == "part":
        first, final = flow.steps[block.start].op, flow.steps[block.stop - 1].op
        if flow.noun != "op" or first is None or final is None:
            return f"{flow.noun}s {block.start:,} to {block.stop - 1:,}", ""
        return f"ops {first:,} to {final:,}", ""  # as the log numbers them
    if block.unit.call is None:
        calls = [flow.names_of(c.call)[0] for c in block.children if c.call is not None]
        if len(set(calls)) > len(block.first_turn):
            return _span(_relative(calls[0], prefix), _relative(calls[-1], prefix)), ""
        return "repeated", ""
    name, class_name = flow.names_of(block.unit.call)
    name = _relative(name, prefix)
    if block.count > 1 and (call := block.children[-1].call) is not None:
        last = _relative(flow.names_of(call)[0], prefix)
        name = _span(name, last)
    return (class_name, "") if name in ("", class_name, f"<{class_name}>") else (name, class_name)


def block_family(flow: Flow, block: Block, class_name: str) -> str:
    """A block with no module inside takes the family of its class, or of its only real work."""
    if block.kind in ("bookkeeping", "part") or any(c.call is not None for c in block.inside):
        return "module"
    if (named := family_of(class_name)) != "other":
        return named
    inner = flow.steps[block.start : block.start + block.turn_length]
    families = {step.family for step in inner} - {"shape", "arithmetic", "other"}
    return families.pop() if len(families) == 1 else "module"


@lru_cache(maxsize=4096)
def _relative(name: str, prefix: str) -> str:
    """Drop the name of the frame, but for its last word where only numbers would be left."""
    rest = name.removeprefix(prefix)
    if rest != name and rest[:1].isdigit():
        parts = prefix[:-1].split(".")
        word = max((n for n, part in enumerate(parts) if not part.isdigit()), default=0)
        return ".".join([*parts[word:], rest])
    return rest


def _span(first: str, last: str) -> str:
    """Return "h.0–11" for the names "h.0" and "h.11"."""
    stem = first.rstrip("0123456789")
    if first == last:
        return first
    if stem != first and last.startswith(stem) and last[len(stem) :].isdigit():
        return f"{first}–{last[len(stem) :]}"
    return f"{first} … {last}"
