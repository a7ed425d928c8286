"""Probabilities that reach a loss which wants logits or log-probabilities."""

from collections.abc import Iterator

from torchloupe.analysis.diagnosis.data_flow import DataFlow
from torchloupe.analysis.diagnosis.finding import Finding, Writer
from torchloupe.analysis.diagnosis.subjects import subject_of
from torchloupe.analysis.kinds import JOINS, KEEP_VALUES, is_loss, words
from torchloupe.trace import Op, TensorInfo

_LOGITS, _LOGARITHMS = "logits", "log-probabilities"
_EXPECTS = {
    "cross_entropy": _LOGITS,
    "binary_cross_entropy_with_logits": _LOGITS,
    "multilabel_soft_margin_loss": _LOGITS,
    "log_softmax": _LOGITS,
    "logsumexp": _LOGITS,  # the first thing that `Categorical(logits=...)` does
    "nll_loss": _LOGARITHMS,
    "ctc_loss": _LOGARITHMS,
    "kl_div": _LOGARITHMS,
}
_SQUASHES = words("softmax sigmoid sigmoid_ special_expit special_softmax")
_STAY_PROBABILITIES = KEEP_VALUES | words("dropout mean clamp clip interpolate")


def find_double_softmax(flow: DataFlow) -> Iterator[Finding]:
    reported = set()
    for loss in flow.forward_ops:
        if loss.name not in _EXPECTS or not loss.operands or not loss.results:
            continue
        if loss.results[0].id not in flow.reaches_loss or not (
            is_loss(loss) or _normalises(flow, loss)
        ):
            continue
        readers = flow.readers.get(loss.results[0].id, ())
        if loss.name == "nll_loss" and any(reader.name == "neg" for reader in readers):
            continue  # a way to pick each sample's probability
        squash = _squash_behind(flow, loss.operands[0])
        if squash is None or (squash.source, loss.source) in reported:
            continue
        if not is_loss(loss) and "softmax" not in squash.name:  # gates are normalised on purpose
            continue
        reported.add((squash.source, loss.source))
        trace, expected = flow.trace, _EXPECTS[loss.name]
        name = squash.name.strip("_")
        headline = (
            f"{subject_of(trace, loss)} expects {expected}, and gets probabilities from a {name}"
        )
        writer = Writer(trace, "double-softmax", headline, squash.source, squash)
        writer.say_at(f"They reach {loss.name}", loss.source, loss)
        if expected == _LOGITS:
            writer.say(
                f"That squashes them again, which flattens the gradients. Remove the {name}."
            )
        else:
            writer.say(f"Use {'log_softmax' if 'softmax' in name else 'logsigmoid'} instead.")
        yield writer.done()


def _normalises(flow: DataFlow, op: Op) -> bool:
    readers = flow.readers.get(op.results[0].id, ())
    return op.name == "log_softmax" or any(
        r.name == "sub" and op.operands[0] in r.operands for r in readers
    )


def _squash_behind(flow: DataFlow, value: TensorInfo) -> Op | None:
    """Return a softmax or sigmoid, if all of a tensor's values come from such ops."""
    found, pending, seen = None, [value], set()
    while pending:
        op = flow.maker(flow.behind(pending.pop(), _STAY_PROBABILITIES))
        if op is None or op.name not in _SQUASHES | JOINS:
            return None
        if op.name in _SQUASHES:
            found = found or op
        elif op.index not in seen:
            seen.add(op.index)
            pending += op.operands
    return found
