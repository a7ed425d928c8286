"""What ops ask of their inputs' dtypes and devices."""

import re
from dataclasses import dataclass

from torchloupe.analysis.kinds import is_float, is_state
from torchloupe.trace import Op, Operand, TensorInfo

_ONE_DTYPE = re.compile(
    r"(bi)?linear|r?matmul|linalg_matmul|b?mm|mv|dot|addmm|baddbmm|einsum|tensordot|cdist|conv.*|prelu"
    r"|.*_norm|lstm.*|gru.*|rnn_.*|.*attention.*|binary_cross_entropy.*|grid_sample|lerp_?|_sparse_mm"
    r"|(mse|l1|smooth_l1|huber)_loss"
)
# For each op that takes indices, which of its tensors they are.
_INDEX_OPERANDS = {
    r"embedding(_bag)?|one_hot|bincount": 0,
    r"gather|index_select|take|take_along_dim|(scatter|index)_?(add|reduce|fill|copy|put)?_?": 1,
    r"cross_entropy|nll_loss|multi_margin_loss|getitem": 1,
}
_NEEDS_FLOATS = re.compile(
    r"mean|std|var|norm|(log_)?softmax|.*pool.*|interpolate|gelu|silu|requires_grad_"
)


@dataclass(slots=True)
class Mismatch:
    complaint: str
    values: list[TensorInfo]
    hint: str = ""


def index_operand(op: Op) -> TensorInfo | None:
    for pattern, position in _INDEX_OPERANDS.items():
        if re.fullmatch(pattern, op.name) and position < len(op.operands):
            return op.operands[position]
    return None


def device_mismatch(op: Op) -> Mismatch | None:
    # A number on the CPU goes with any device, and so do indices and lengths.
    takes_cpu_indices = re.search("etitem|packed|lstm|gru|rnn|ctc", op.name) is not None
    values = [
        value
        for value in op.operands
        if value.device != "cpu" or (value.shape and (is_float(value) or not takes_cpu_indices))
    ]
    if op.name in ("getitem", "setitem") and op.operands[0].device == "cpu":
        values = list(op.operands)
    sides = _one_of_each(values, "device")
    if op.name in ("numpy", "array") and sides and sides[0].device != "cpu":
        return Mismatch(
            f"needs a tensor on the CPU and got one on {sides[0].device}",
            sides,
            "Call .cpu() first.",
        )
    if len(sides) < 2 or op.name in ("to", "copy_", "type_as", "expand_as", "view_as"):
        return None
    weights = [value for value in sides if is_state(value)]
    hint = (
        f"Move the data to the model's device: .to('{weights[0].device}')."
        if len(weights) == 1
        else ""
    )
    return Mismatch(
        f"got tensors on {' and on '.join(value.device for value in sides)}", sides, hint
    )


def dtype_mismatch(op: Op) -> Mismatch | None:
    operands, indices = list(op.operands), index_operand(op)
    if not operands:
        return None
    is_class_loss = op.name in ("cross_entropy", "nll_loss")
    if indices is not None and not (
        op.name == "cross_entropy" and indices.shape == operands[0].shape and is_float(indices)
    ):
        takes_int32 = not is_class_loss and op.name != "one_hot"
        allowed = {"int64", "int32"} if takes_int32 else {"int64"}
        if op.name == "getitem":
            allowed |= {"bool", "uint8"}
        if indices.dtype not in allowed:
            what = "class numbers" if is_class_loss else "indices"
            return Mismatch(
                f"expects {what} as int64 and got {indices.dtype}",
                [indices],
                "Convert them with .long().",
            )
        operands = [value for value in operands if value is not indices]
        if not operands:
            return None
    mask = _mask_of(op)
    if mask is not None and all(value.dtype != "bool" for value in operands):
        complaint = f"expects a bool mask and got {mask.dtype}"
        return Mismatch(complaint, [mask], "Convert it with .bool().")
    if _ONE_DTYPE.fullmatch(op.name) or indices is not None or op.name == "setitem":
        if re.search("attention|lstm|gru|rnn|setitem", op.name):  # masks, lengths and indices
            operands = [
                v
                for v in operands
                if v is operands[0] or (v is operands[-1] and v.dtype != "bool") or is_float(v)
            ]
        sides = _one_of_each(operands, "dtype")
        if len(sides) > 1 and op.name != "getitem":
            return _two_dtypes(sides)
    if (
        op.in_place
        and not is_float(operands[0])
        and (
            any(map(is_float, operands))
            or "div" in op.name
            or any(type(a) is float for a in op.args)
        )
    ):
        complaint = f"cannot write a fractional result into {operands[0].dtype} in place"
        return Mismatch(complaint, operands[:2], "Convert it with .float() first.")
    if not is_float(operands[0]) and (
        _NEEDS_FLOATS.fullmatch(op.name) or _ONE_DTYPE.fullmatch(op.name) or is_class_loss
    ):
        return Mismatch(
            f"expects floating-point numbers and got {operands[0].dtype}",
            operands[:1],
            "Convert it with .float().",
        )
    return None


def _mask_of(op: Op) -> TensorInfo | None:
    operands = op.operands
    if op.name.startswith("masked_") and len(operands) > 1:
        return operands[1]
    if op.name != "where" or len(op.args) + len(op.keywords) == 1:  # `where(x)` takes any dtype
        return None
    if isinstance(condition := op.kwargs.get("condition"), Operand):
        return op.inputs[condition.position]
    # `x.where(mask, y)` is recorded like `torch.where(mask, x, y)`, so only the dtypes tell.
    is_method = len(operands) == 3 and operands[0].dtype == operands[2].dtype != operands[1].dtype
    return operands[1 if is_method else 0]


def _two_dtypes(sides: list[TensorInfo]) -> Mismatch:
    weights = [value for value in sides if is_state(value)]
    data = [value for value in sides if not is_state(value)]
    if weights and data:
        complaint = f"has {weights[0].dtype} weights and got {data[0].dtype}"
        return Mismatch(
            complaint, data[:1], f"Convert the data with .to(torch.{weights[0].dtype})."
        )
    return Mismatch(
        f"needs one dtype and got {' and '.join(value.dtype for value in sides)}", sides
    )


def _one_of_each(values: list[TensorInfo], field: str) -> list[TensorInfo]:
    """Return the first tensor with each dtype or device."""
    return list({getattr(value, field): value for value in reversed(values)}.values())[::-1]
