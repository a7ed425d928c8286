"""Formulas for the matrix products in each op, from its shapes alone."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from torchloupe.analysis.op_arguments import (
    UnknownOverload,
    arguments_of,
    count,
    einsum_axes,
    sizes,
    two_factors,
)
from torchloupe.trace import Op, TensorInfo

Factor = tuple[TensorInfo, ...]


@dataclass(frozen=True, slots=True)
class Product:
    """One product. Backward repeats its work once for each factor that needs a gradient."""

    macs: int
    factors: tuple[Factor, ...]  # each as the op's inputs that it is computed from


Formula = Callable[[Op], Iterable[Product]]
FORMULAS: dict[str, Formula] = {}


def formula(names: str) -> Callable[[Formula], Formula]:
    def register(function: Formula) -> Formula:
        FORMULAS.update(dict.fromkeys(names.split(), function))
        return function

    return register


def product(macs: int, *factors: TensorInfo | Sequence[Any]) -> Product:
    groups = [
        (factor,)
        if isinstance(factor, TensorInfo)
        else tuple([value for value in factor if isinstance(value, TensorInfo)])
        for factor in factors
    ]
    return Product(macs, tuple(groups))


def _matrix_product(left: Any, right: Any, result: TensorInfo) -> Iterable[Product]:
    sparse = [value for value in (left, right) if value.layout.startswith("sparse")]
    if len(sparse) == 2:
        raise UnknownOverload
    if sparse:
        other = sizes(right)[1:][-1:] if sparse[0] is left else sizes(left)[:-1]
        yield product(count(sparse[0]) * math.prod(other), left, right)
    elif left.shape and left.shape[-1] is not None:
        yield product(count(result) * left.shape[-1], left, right)
    elif left.shape:
        raise UnknownOverload


@formula("matmul linalg_matmul mm bmm mv dot vdot inner _int_mm _scaled_mm scaled_mm")
@formula("_sparse_mm spmm smm hspmm dsmm")
def _matmul(op: Op) -> Iterable[Product]:
    left, right = two_factors(op)
    return _matrix_product(left, right, op.results[0]) if right.shape else ()


@formula("rmatmul")
def _reversed_matmul(op: Op) -> Iterable[Product]:
    return _matrix_product(op.operands[1], op.operands[0], op.results[0])


@formula("addmm addmv baddbmm addbmm _sparse_addmm sspaddmm _addmm_activation")
def _add_product(op: Op) -> Iterable[Product]:
    _, left, right = arguments_of(op, "input|self mat1|mat|batch1 mat2|vec|batch2")
    if op.name.startswith("addbmm"):
        return [product(count(left) * sizes(right)[-1], left, right)]
    return _matrix_product(left, right, op.results[0])


@formula("sparse_sampled_addmm")
def _sampled(op: Op) -> Iterable[Product]:
    pattern, left, right = op.operands
    yield product(count(pattern) * sizes(left)[-1], left, right)


@formula("grouped_mm _grouped_mm scaled_grouped_mm _scaled_grouped_mm")
def _grouped(op: Op) -> Iterable[Product]:
    left, right = op.operands[:2]
    if len(left.shape) == 3 and len(right.shape) == 2:
        yield product(sizes(left)[1] * count(right), left, right)
    else:  # each row of the left side meets one group of the right
        yield product(count(left) * sizes(right)[-1], left, right)


@formula("linalg_vecdot")
def _vecdot(op: Op) -> Iterable[Product]:
    left, right = op.operands
    rank = max(len(left.shape), len(right.shape))
    padded = [(1,) * (rank - len(value.shape)) + sizes(value) for value in (left, right)]
    yield product(math.prod(map(max, *padded)) if rank else 1, left, right)


@formula("linear linear_cross_entropy")
def _linear(op: Op) -> Iterable[Product]:
    x, weight = arguments_of(op, "input weight|linear_weight")
    features = sizes(weight)[-1]
    if weight.layout.startswith("sparse"):
        yield product(count(x) // max(features, 1) * count(weight), x, weight)
    else:
        yield product(count(x) * math.prod(sizes(weight)[:-1]), x, weight)


@formula("bilinear")
def _bilinear(op: Op) -> Iterable[Product]:
    first, second, weight = arguments_of(op, "input1 input2 weight")
    yield product(count(op.results[0]) * math.prod(sizes(weight)[1:]), first, second, weight)


@formula("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
@formula("convolution _convolution deform_conv2d")
def _convolution(op: Op) -> Iterable[Product]:
    x, weight, *_, transposed = arguments_of(
        op, "input weight bias stride padding dilation transposed"
    )
    is_transposed = "transpose" in op.name or (op.name.endswith("convolution") and transposed)
    # The weight's other axes hold one group's channels and the kernel, either way round.
    yield product(
        count(x if is_transposed else op.results[0]) * math.prod(sizes(weight)[1:]), x, weight
    )


@formula("conv_tbc")
def _time_first_convolution(op: Op) -> Iterable[Product]:
    x, weight = op.operands[:2]
    yield product(count(op.results[0]) * math.prod(sizes(weight)[:2]), x, weight)


@formula("tensordot")
def _tensordot(op: Op) -> Iterable[Product]:
    left, right = op.operands[:2]
    result = count(op.results[0])
    # With k the size of what is summed over, left × right = result × k².
    yield product(result and result * math.isqrt(count(left) * count(right) // result), left, right)


@formula("linalg_multi_dot chain_matmul")
def _chain(op: Op) -> Iterable[Product]:
    matrices = op.operands
    edges = [1 if len(matrices[0].shape) == 1 else sizes(matrices[0])[0]]
    edges += [sizes(m)[-1] if n == 0 or len(m.shape) == 2 else 1 for n, m in enumerate(matrices)]

    @cache
    def cheapest(start: int, stop: int) -> tuple[Product, ...]:  # as torch orders them
        choices = [
            (
                *cheapest(start, cut),
                *cheapest(cut, stop),
                product(
                    edges[start] * edges[cut] * edges[stop], matrices[start:cut], matrices[cut:stop]
                ),
            )
            for cut in range(start + 1, stop)
        ]
        return min(choices, key=lambda steps: sum(step.macs for step in steps), default=())

    return cheapest(0, len(matrices))


@formula("einsum")
def _einsum(op: Op) -> Iterable[Product]:
    """Contract from left to right, as torch does without opt_einsum."""
    terms, output = einsum_axes(op)
    axes = [
        {label: size for label, size in zip(term, sizes(value), strict=True) if size != 1}
        for term, value in zip(terms, op.operands, strict=True)
    ]
    left = axes[0]
    for number, right in enumerate(axes[1:], 1):
        kept = {*output, *(label for later in axes[number + 1 :] for label in later)}
        # An axis that only one side has is summed first. With none in common it is a plain `mul`.
        joint = {a: n for a, n in (left | right).items() if a in kept or (a in left and a in right)}
        if not kept >= joint.keys():
            yield product(math.prod(joint.values()), op.operands[:number], op.operands[number])
        left = {label: size for label, size in joint.items() if label in kept}
