"""Formulas for attention and recurrent layers, each of which is several products."""

import math
from collections.abc import Iterable
from typing import Any

from torchloupe.analysis.costs.products import Product, formula, product
from torchloupe.analysis.op_arguments import (
    arguments_of,
    attention_arguments,
    count,
    resolve,
    sizes,
)
from torchloupe.trace import Op


@formula("scaled_dot_product_attention flex_attention")
def _attention(op: Op) -> Iterable[Product]:
    """Every score is counted, also those that a causal mask hides."""
    query, key, value, mask = arguments_of(op, "query key value attn_mask")
    scores = math.prod(sizes(op.results[0])[:-1]) * sizes(key)[-2]
    yield product(scores * sizes(query)[-1], query, key)
    yield product(scores * sizes(value)[-1], (query, key, mask), value)


@formula("multi_head_attention_forward")
def _multi_head_attention(op: Op) -> Iterable[Product]:
    given = attention_arguments(op)
    width = sizes(given["query"])[-1]
    projected: list[list[Any]] = []
    for name in ("query", "key", "value"):
        weight = given[
            f"{name[0]}_proj_weight" if given["use_separate_proj_weight"] else "in_proj_weight"
        ]
        projected.append([given[name], weight, given["in_proj_bias"]])
        yield product(count(given[name]) * width, given[name], weight)
    keys = sizes(given["key"])[0] + (given["bias_k"] is not None)
    if given["static_k"] is not None:
        keys = sizes(given["static_k"])[1]
    mixing = count(given["query"]) * (keys + bool(given["add_zero_attn"]))
    query, key, value = projected
    yield product(mixing, query, [*key, given["bias_k"]])
    yield product(mixing, [*query, *key], [*value, given["bias_v"]])
    yield product(count(given["query"]) * width, [*query, *key, *value], given["out_proj_weight"])


@formula("lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell")
def _cell(op: Op) -> Iterable[Product]:
    x, state, *weights = arguments_of(op, "input hx w_ih w_hh")
    hidden = state[0] if isinstance(state, tuple) else state
    for operand, weight in zip((x, hidden), weights, strict=True):
        yield product(count(operand) * sizes(weight)[0], operand, weight)


@formula("lstm gru rnn_tanh rnn_relu")
def _recurrent(op: Op) -> Iterable[Product]:
    """Each weight matrix meets each token once. A packed input holds only the real tokens."""
    arguments = resolve(op, op.args)
    is_packed = isinstance(arguments[3], tuple)
    x, (state, weights, _, layers) = arguments[0], arguments[1 + is_packed :][:4]
    tokens = math.prod(sizes(x)[:-1])
    directions = 1 + bool(arguments[7 + is_packed])
    each = len(weights) // (layers * directions)
    initial = list(state) if isinstance(state, tuple) else [state]
    for start in range(0, len(weights), each):
        below = start - start % (each * directions)
        fed = [x, *initial, *weights[:below]] if below else [x]
        own = weights[start : start + each]
        for number, weight in enumerate(w for w in own if len(w.shape) == 2):
            yield product(tokens * count(weight), [*fed, *initial, *own] if number else fed, weight)
