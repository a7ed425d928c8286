"""The message that lists what the format cannot express."""

from collections import defaultdict
from collections.abc import Iterable

from torchloupe.analysis.wording import op_text, plural, printable
from torchloupe.errors import LoupeError
from torchloupe.trace import Op, Trace

WAY_OUT = "Nothing was written. For a runtime that can do more, use torch.onnx.export."


def refusal(title: str, problem: str) -> LoupeError:
    return LoupeError(f"Cannot export {printable(title)} to thnets: {problem}\n{WAY_OUT}")


def place_of(trace: Trace, op: Op) -> str:
    return op_text(trace, op) + (f" at {op.source}" if op.source else "")


def refusal_of_ops(trace: Trace, refused: Iterable[tuple[Op, str]], more: list[str]) -> LoupeError:
    """List every op with its module and line, under its reason. Repeats are counted."""
    places: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for op, reason in sorted(refused, key=lambda pair: pair[0].index):
        places[reason][place_of(trace, op)] += 1
    total = sum(sum(counts.values()) for counts in places.values())
    lines = [f"the format cannot express {plural(total, 'op')}."] if total else []
    for reason, counts in places.items():
        lines.append(f"  Because {reason}:")
        lines += [f"    {text}{f' ({n:,} times)' if n > 1 else ''}" for text, n in counts.items()]
    lines += [f"Also, {text}" if lines or n else text for n, text in enumerate(more)]
    return refusal(trace.title, "\n".join(map(printable, lines)))
