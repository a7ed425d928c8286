"""Questions about the data flow that several checks ask."""

from collections import defaultdict
from functools import cached_property

from torchloupe.trace import Op, TensorInfo, Trace


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CASTS = words("to float double half bfloat16 long int short char byte bool type type_as cpu cuda")
COPIES = words(
    "clone contiguous detach detach_ data alias requires_grad_ pin_memory func_transform"
)
RESHAPES = words("""view reshape flatten unflatten squeeze unsqueeze squeeze_ unsqueeze_ view_as
    reshape_as ravel atleast_1d atleast_2d atleast_3d""")
PERMUTES = words("permute transpose transpose_ t t_ T mT swapaxes swapdims movedim moveaxis")
SELECTIONS = words("""getitem select narrow index_select gather chunk split split_with_sizes unbind
    tensor_split masked_select expand expand_as broadcast_to repeat tile repeat_interleave
    flip roll""")
JOINS = words("cat concat concatenate stack hstack vstack")
# These hand on some or all of their first input's values, unchanged.
KEEP_VALUES = CASTS | COPIES | RESHAPES | PERMUTES | SELECTIONS
VALUE_READS = words("item tolist numpy array bool int float index is_nonzero equal allclose")


def is_state(value: TensorInfo) -> bool:
    return value.role in ("parameter", "buffer")


def is_float(value: TensorInfo) -> bool:
    return value.dtype.startswith(("float", "bfloat", "complex"))


def is_loss(op: Op) -> bool:
    return op.name.endswith("_loss") or "cross_entropy" in op.name or op.name == "kl_div"


class Flow:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def maker(self, value: TensorInfo) -> Op | None:
        return None if value.producer is None else self.trace.ops[value.producer]

    @cached_property
    def forward_ops(self) -> list[Op]:
        trace = self.trace
        return [op for op in trace.ops if op.phase == "forward" and trace.step_of(op) is None]

    @cached_property
    def readers(self) -> dict[int, list[Op]]:
        """The forward ops that read each value, by its id."""
        readers: dict[int, list[Op]] = defaultdict(list)
        for op in self.forward_ops:
            for value in dict.fromkeys(op.inputs):
                readers[value.id].append(op)
        return readers

    @cached_property
    def losses(self) -> list[TensorInfo]:
        """What backward started from; without one, what looks like a loss."""
        if roots := [v for b in self.trace.backwards if not b.nested for v in b.roots]:
            return roots
        return [
            value
            for op in self.forward_ops
            for value in op.results
            if is_loss(op)
            or (value.requires_grad and not value.shape and value.role == "activation")
        ]

    @cached_property
    def reaches_loss(self) -> set[int]:
        """The ids of the values from which some path leads to a loss, with or without gradients."""
        reached = {value.id for value in self.losses}
        for op in reversed(self.forward_ops):
            if any(value.id in reached for value in op.outputs):
                reached.update(value.id for value in op.inputs)
        return reached

    def behind(self, value: TensorInfo, through: frozenset[str]) -> TensorInfo:
        """Follow a value back through the first input of ops with these names."""
        while (op := self.maker(value)) and op.name in through and op.operands:
            value = op.operands[0]
        return value
