"""Kinds of op and of tensor, told by their names and roles."""

from torchloupe.trace import Op, TensorInfo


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
POINT_TO_POINT = words("send recv")


def is_state(value: TensorInfo) -> bool:
    return value.role in ("parameter", "buffer")


def is_float(value: TensorInfo) -> bool:
    return value.dtype.startswith(("float", "bfloat", "complex"))


def is_loss(op: Op) -> bool:
    return op.name.endswith("_loss") or "cross_entropy" in op.name or op.name == "kl_div"


def data_operands(op: Op) -> tuple[TensorInfo, ...]:
    """Return an op's operands without its weights, unless those are all that it has."""
    return tuple([value for value in op.operands if not is_state(value)]) or op.operands
