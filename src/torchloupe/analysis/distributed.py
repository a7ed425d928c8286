"""Collectives and shardings as people read them."""

from torchloupe.analysis.wording import bytes_text, listed, shape_text
from torchloupe.trace import Collective, Sharding

_PEER_WORDS = {"send": "to", "reduce": "to", "gather": "to"}


def group_text(item: Collective) -> str:
    """Return "group world (ranks 0-7)"."""
    ranks = item.ranks
    is_range = len(ranks) > 2 and ranks == tuple(range(ranks[0], ranks[0] + len(ranks)))
    members = f"{ranks[0]}-{ranks[-1]}" if is_range else listed(list(map(str, ranks)), 8)
    return f"group {item.group} ({'rank' if len(ranks) == 1 else 'ranks'} {members})"


def collective_text(item: Collective) -> str:
    """Return "all_reduce (sum) of (4,) float32, 16 B"."""
    text = f"{item.name} ({item.reduction})" if item.reduction else item.name
    if item.peer is not None:
        text += f" {_PEER_WORDS.get(item.name, 'from')} rank {item.peer}"
    if item.shapes:
        shapes = listed(list(map(shape_text, item.shapes)), 3)
        text += f" of {shapes} {item.dtype}, {bytes_text(item.nbytes)}"
    return f"{text}, by {item.issuer}" if item.issuer else text


def sharding_text(sharding: Sharding) -> str:
    """Return "Shard(0), local (4, 8)", with the names of the mesh's axes if it has several."""
    placements = list(sharding.placements)
    if len(placements) > 1 and len(sharding.mesh_names) == len(placements):
        placements = [f"{n}: {p}" for n, p in zip(sharding.mesh_names, placements, strict=True)]
    return f"{', '.join(placements)}, local {shape_text(sharding.local_shape)}"
