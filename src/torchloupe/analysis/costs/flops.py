"""Multiply-adds for each op of a run, forward and backward.

Only matrix products count, as in papers: no bias, activation, normalisation or pooling.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from torchloupe.analysis.costs import sequence_products  # noqa: F401  (adds its formulas)
from torchloupe.analysis.costs.products import FORMULAS, Product, product
from torchloupe.analysis.op_arguments import OVERLOAD_ERRORS, sizes
from torchloupe.errors import LoupeError
from torchloupe.trace import AutogradNode, Backward, Op, Trace

UserFormula = Callable[[Op], int]
USER_FORMULAS: dict[str, UserFormula] = {}

# Torch's own ops that may do work of the order of a matrix product.
_MAY_BE_HEAVY = re.compile(
    r"linalg_(?!.*(norm|cross|diagonal|vander))|fft_(?!.*(shift|freq))|matmul|conv(?!ert)|linear(?![123]d)"
    r"|attention|transformer|rnn|lstm|gru|svd|cholesky|solve|(?<!cu)mm(_|$)|ctc_loss|dist$"
    r"|^(p?inverse|s?log_?det|det|qr|geqrf|or[gm]qr|lu|lobpcg|pca_lowrank|matrix_(exp|power)|i?stft"
    r"|affine_grid|cov|corrcoef)$"
)
_LIGHT_AFTER_ALL = re.compile(r"upsample|^dist$|_flatten_weight")
_HEAVY_NODE = re.compile(
    r"(?i:mm|mv|dot)Backward|Conv|Attention|Rnn|Lstm|Gru|inear|Compiled|Differentiable"
)
_PLAIN_PRODUCT_NODES = ("MmBackward0", "AddmmBackward0", "BmmBackward0")


@dataclass(slots=True)
class Work:
    macs: list[int]  # by op index
    uncounted: list[int]  # indices of the ops that may hide work and have no formula

    def totals(self, trace: Trace) -> tuple[int, int]:
        """Return the multiply-adds of forward and of backward."""
        pairs = zip(self.macs, trace.ops, strict=True)
        forward = sum([macs for macs, op in pairs if op.phase == "forward"])
        return forward, sum(self.macs) - forward

    def uncounted_names(self, trace: Trace) -> Counter[str]:
        return Counter(trace.ops[index].name for index in self.uncounted)


def count_work(trace: Trace) -> Work:
    work = Work([0] * len(trace.ops), [])
    products: dict[int, list[Product]] = {}
    for op in trace.ops:
        if op.kind != "node" and op.outputs and trace.step_of(op) is None:
            found = _products_of(trace, op)
            if found is None:
                work.uncounted.append(op.index)
            elif found:
                products[op.index] = found
                work.macs[op.index] = sum(item.macs for item in found)
    owners = {index: b for b in trace.backwards for index in range(b.start, b.stop)}  # innermost
    for backward in trace.backwards:
        nodes = [op for op in trace.ops[backward.start : backward.stop] if op.kind == "node"]
        nodes = [op for op in nodes if owners[op.index] is backward and op.error is None]
        _count_backward(trace, backward, nodes, products, work)
    work.uncounted.sort()
    return work


def _products_of(trace: Trace, op: Op) -> list[Product] | None:
    """Return an op's products, or None if it may hide some."""
    if op.name in USER_FORMULAS:
        return [product(_ask_user(op), *op.operands[:2])]
    known = FORMULAS.get(op.name) or FORMULAS.get(op.name.removesuffix("_"))
    is_trusted = op.kind == "function" or op.name in ("deform_conv2d", "flex_attention")
    if known is not None and is_trusted:
        try:
            return [Product(item.macs * _hidden_batch(op), item.factors) for item in known(op)]
        except OVERLOAD_ERRORS:
            return None
    if op.kind == "function":
        return None if _may_be_heavy(op.name) else []
    if op.kind == "custom":
        return None if _hides_a_kernel(trace, op) else []
    return [] if op.kind == "alias" else None


@lru_cache(maxsize=1024)
def _may_be_heavy(name: str) -> bool:
    return bool(_MAY_BE_HEAVY.search(name)) and not _LIGHT_AFTER_ALL.search(name)


def _hidden_batch(op: Op) -> int:
    """Return how many times `vmap` runs an op, which its shapes do not show."""
    result = op.results[0]
    if result.layout != "strided" or not result.specified:
        return 1
    return result.specified // math.prod(sizes(result))


def _ask_user(op: Op) -> int:
    try:
        macs = USER_FORMULAS[op.name](op)
        if macs < 0 or macs != int(macs):
            raise ValueError(f"it returned {macs!r}")
    except Exception as error:
        raise LoupeError(
            f"The formula registered for {op.name!r} failed on {op!r}: {error}. "
            "It must return the op's multiply-adds as a whole number."
        ) from error
    return int(macs)


def _hides_a_kernel(trace: Trace, op: Op) -> bool:
    """Return whether an autograd.Function's results come from code that was not seen."""
    if len(op.operands) != len(op.results):
        return True
    for value in op.operands:
        while value.producer is not None and trace.ops[value.producer].operands:
            maker = trace.ops[value.producer]
            if maker.operands[0].storage != value.storage or maker.in_place:
                break
            value = maker.operands[0]
        if value.producer is None or re.search(
            "empty|zeros|from_numpy", trace.ops[value.producer].name
        ):
            return value.producer is not None or op.operands[0].storage != op.results[0].storage
    return False


def _count_backward(
    trace: Trace,
    backward: Backward,
    nodes: list[Op],
    products: dict[int, list[Product]],
    work: Work,
) -> None:
    """Charge each forward op's gradients to the heaviest-looking of the nodes that it made."""
    by_maker: dict[int, list[Op]] = {}
    for op in nodes:
        if op.forward in products:
            by_maker.setdefault(op.forward, []).append(op)
        elif (
            op.name in _PLAIN_PRODUCT_NODES
            and op.node is not None
            and (macs := _plain_node_macs(trace.nodes[op.node], op))
        ):
            work.macs[op.index] = macs  # second order, or its forward op was not seen
        elif op.name != "AccumulateGrad" and _may_hide_work(trace, op):
            work.uncounted.append(op.index)
    reached = _downstream_of_targets(trace, backward)
    for maker, group in by_maker.items():
        group = [op for op in group if op.name != "AccumulateGrad"]
        if not group:
            continue
        chosen = next((op for op in group if _HEAVY_NODE.search(op.name)), group[0])
        for item in products[maker]:
            for factor in item.factors:
                if any(v.requires_grad and (reached is None or v.id in reached) for v in factor):
                    work.macs[chosen.index] += item.macs


def _may_hide_work(trace: Trace, op: Op) -> bool:
    """A node whose forward op was seen needs no mention: that op is counted, or is listed."""
    is_seen = op.forward is not None and trace.ops[op.forward].kind != "node"
    return not is_seen and _HEAVY_NODE.search(op.name) is not None


def _plain_node_macs(node: AutogradNode, op: Op) -> int:
    shapes = {saved.name: saved.shape for saved in node.saved}
    shapes |= {k.removesuffix("_sym_sizes"): v for k, v in node.attributes if k.endswith("sizes")}  # type: ignore[misc]
    left, right = shapes.get("mat1") or shapes.get("self"), shapes.get("mat2")
    inner = left[-1] if left else right[-2] if right else None
    if not op.inputs or not inner or None in op.inputs[0].shape:
        return 0
    has_bias = op.name == "AddmmBackward0" and node.next[0] is not None
    return math.prod(sizes(op.inputs[0])) * inner * max(len(op.outputs) - has_bias, 0)


def _downstream_of_targets(trace: Trace, backward: Backward) -> set[int] | None:
    """Return the tensors whose gradients `grad(..., inputs)` needs. None stands for all."""
    if not backward.targets:
        return None
    reached = {value.id for value in backward.targets}
    for op in trace.ops[: backward.start]:
        if any(value.id in reached for value in op.inputs):
            reached.update(value.id for value in op.outputs)
    return reached
