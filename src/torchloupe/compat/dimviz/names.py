"""What dimviz calls each op."""

import re

from torchloupe.trace import Op

FRIENDLY_NAMES = {
    "addmm": "linear_proj",
    "bmm": "batch_matmul",
    "cat": "concat",
    "div": "divide",
    "mm": "matmul",
    "mul": "multiply",
    "select": "slice_index",
    "sub": "subtract",
    "t": "transpose",
    "unbind": "unstack",
    "unsafe_split": "split",
    "unsafe_view": "view",
    "var": "variance",
}
# Casts, allocations and reads of one number, which dimviz neither logs nor counts.
_IGNORED = re.compile(
    r"detach|data|empty(_like)?|as_strided|item|is_nonzero|scalar_tensor|requires_grad_|alias"
    r"|to|type(_as)?|cpu|cuda|float|double|half|bfloat16|long|int|short|char|byte|bool|index"
)
# The names that dimviz's own code logs for what the user wrote, which old filters may use.
_ATEN_SPELLINGS = {
    r"conv(_transpose)?[123]d": "convolution",
    r"linear": "linear_proj addmm",
    r"(batch|layer|group)_norm": "native_{}",
    r"instance_norm": "native_batch_norm",
    r"(log_)?softmax|adaptive_avg_pool[23]d": "_{}",
    r"max_pool[23]d": "{}_with_indices",
    r"getitem": "slice_index select slice index",
    r"flatten|reshape": "view",
    r"concat(enate)?": "cat concat",
    r"chunk": "split",
    r"T|mT": "transpose permute",
    r"ConvolutionBackward0": "convolution_backward",
    r"ReluBackward0": "threshold_backward",
}


def is_ignored(op: Op) -> bool:
    return _IGNORED.fullmatch(op.name) is not None


def friendly_name(op: Op) -> str:
    base = op.name.rstrip("_")
    return FRIENDLY_NAMES.get(base, base) + ("_" if op.name.endswith("_") else "")


def spellings(op: Op) -> set[str]:
    """Return every name by which `filter_ops` may ask for an op."""
    names = {op.name, friendly_name(op)}
    if op.in_place and not op.name.endswith("_"):
        names.add(f"{friendly_name(op)}_")
    for pattern, others in _ATEN_SPELLINGS.items():
        if re.fullmatch(pattern, op.name):
            names.update(others.format(op.name).split())
    if op.name == "linear" and len(op.operands) == 2:
        names = names - {"linear_proj", "addmm"} | {"matmul", "mm"}
    if op.name == "matmul":
        is_batched = all(len(value.shape) > 2 for value in op.operands)
        names.update(("batch_matmul", "bmm") if is_batched else ("mm",))
    return names
