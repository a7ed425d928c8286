"""A column against a flat tensor, which silently makes a square on the way to the loss."""

import re
from collections.abc import Iterator

from torchloupe.analysis.diagnosis.axes import Chosen, Kept, step_back
from torchloupe.analysis.diagnosis.data_flow import DataFlow
from torchloupe.analysis.diagnosis.finding import Finding, Writer
from torchloupe.analysis.diagnosis.sizes import tell_sizes
from torchloupe.analysis.diagnosis.subjects import subject_of
from torchloupe.analysis.kinds import CASTS, COPIES, KEEP_VALUES, RESHAPES, is_loss, is_state, words
from torchloupe.analysis.wording import shape_text
from torchloupe.trace import Op, Shape, TensorInfo

_PAIRWISE = re.compile(r"r?(add|sub|mul|div|truediv)|m(in|ax)(imum)?|where|broadcast_tensors")
_POINTWISE_LOSS = re.compile(r"(mse|l1|smooth_l1|huber|poisson_nll|gaussian_nll)_loss|kl_div")
_ERRORS = words("pow square abs")
_TOTALS = words("mean sum norm linalg_norm linalg_vector_norm nanmean")
# What a number goes through on its own. Anything else makes use of the rows and columns.
_ELEMENTWISE = (
    CASTS
    | COPIES
    | _ERRORS
    | words("""neg exp log log1p sqrt rsqrt clamp clip clamp_min relu
    sigmoid tanh softplus log_sigmoid reciprocal add_ sub_ mul_ div_ lt le gt ge""")
)


def find_broadcasts(flow: DataFlow) -> Iterator[Finding]:
    reported = set()
    for op in flow.forward_ops:
        is_pointwise_loss = _POINTWISE_LOSS.fullmatch(op.name) is not None
        if len(op.operands) < 2 or not op.results or op.source in reported:
            continue
        if not (is_pointwise_loss or _PAIRWISE.fullmatch(op.name)):
            continue
        flat, column = sorted(op.operands[-2:], key=lambda value: len(value.shape))
        if column.shape != (*flat.shape, 1) or not flat.shape or flat.shape[-1] in (0, 1, None):
            continue
        if is_state(flat) or is_state(column) or op.results[0].id not in flow.reaches_loss:
            continue
        square = (*flat.shape, flat.shape[-1]) if is_pointwise_loss else op.results[0].shape
        if is_pointwise_loss or _is_accident(flow, op, column, flat, square):
            reported.add(op.source)
            yield _finding(flow, op, column, flat, square)


def _is_accident(
    flow: DataFlow, op: Op, column: TensorInfo, flat: TensorInfo, square: Shape
) -> bool:
    users = _users_of_square(flow, op, square)
    if users is None or flow.behind(column, KEEP_VALUES) is flow.behind(flat, KEEP_VALUES):
        return False
    grid = flow.maker(flow.behind(flat, KEEP_VALUES))
    if grid is not None and grid.name in ("linspace", "logspace"):  # bins or knots, not targets
        return False
    if any(is_loss(user) and any(v.shape != square for v in user.operands) for user in users):
        return True
    maker = flow.maker(column)
    is_reshaped = maker is not None and maker.name in RESHAPES
    added = _adder_of_last_axis(flow, column)
    if added is None and not is_reshaped:
        return True
    # Adding an axis on the spot asks for pairs. Otherwise only a squared error is sure.
    is_on_the_spot = added is not None and added.source == op.source
    return not is_on_the_spot and op.name == "sub" and any(u.name in _ERRORS for u in users)


def _users_of_square(flow: DataFlow, start: Op, square: Shape) -> list[Op] | None:
    """Return the ops that the square goes through, or None if one treats it as a real matrix."""
    values, users = {value.id for value in start.results}, []
    pending = list(start.results)
    while pending:
        for op in flow.readers.get(pending.pop().id, ()):
            if not any(value.id in flow.reaches_loss for value in op.outputs):
                continue
            is_pointwise = (
                op.name in _ELEMENTWISE
                or _PAIRWISE.fullmatch(op.name)
                or _POINTWISE_LOSS.fullmatch(op.name)
            )
            if op.name not in _TOTALS and (
                not is_pointwise or (op.name in ("min", "max") and len(op.operands) == 1)
            ):
                return None
            users.append(op)
            fresh = [v for v in op.results if v.shape == square and v.id not in values]
            values.update(value.id for value in fresh)
            pending += fresh
    others = (v for op in users for v in op.operands if v.shape == square and v.id not in values)
    return None if any(not _is_stretched(flow, value) for value in others) else users


def _is_stretched(flow: DataFlow, value: TensorInfo) -> bool:
    """Return whether another square also owes its shape to broadcasting, and not to a product."""
    for _ in range(50):
        op = flow.maker(value)
        if op is None or not (op.name in _ELEMENTWISE or _PAIRWISE.fullmatch(op.name)):
            return False
        alike = [operand for operand in op.operands if operand.shape == value.shape]
        if not alike:
            return len({len(operand.shape) for operand in op.operands}) > 1
        value = alike[0]
    return False


def _adder_of_last_axis(flow: DataFlow, column: TensorInfo) -> Op | None:
    """Return the `unsqueeze`, `view` or `[:, None]` that made a tensor a column, if one did."""
    value, axis = column, len(column.shape) - 1
    while (op := flow.maker(value)) is not None and op.name != "gather":
        step = step_back(op, value, axis)
        if not isinstance(step, Kept):
            return op if isinstance(step, Chosen) and op.name in RESHAPES | {"getitem"} else None
        value, axis = step.before
    return None


def _finding(
    flow: DataFlow, op: Op, column: TensorInfo, flat: TensorInfo, square: Shape
) -> Finding:
    shapes = f"{shape_text(column.shape)} against {shape_text(flat.shape)}"
    headline = f"{subject_of(flow.trace, op)} stretches {shapes} into {shape_text(square)}"
    writer = Writer(flow.trace, "broadcast", headline, op.source, op)
    writer.say("Every value meets every other, not just its own, and that reaches the loss.")
    tell_sizes(writer, [(column, len(column.shape) - 1)])
    writer.say(f"Give both one shape: squeeze(-1) the {shape_text(column.shape)}.")
    return writer.done()
