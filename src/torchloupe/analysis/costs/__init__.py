"""What a run costs in arithmetic, memory and time."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from torchloupe.analysis.costs.flops import USER_FORMULAS, UserFormula, count_work
from torchloupe.analysis.costs.memory import MemoryUse
from torchloupe.errors import LoupeError
from torchloupe.trace import ModuleCall, Trace

__all__ = ["Cost", "RunCosts", "op_measure", "register_formula"]


@dataclass(slots=True)
class Cost:
    """The cost of one op, or of a module with everything inside it."""

    macs: int = 0  # forward
    backward_flops: int = 0
    allocated_bytes: int = 0  # in forward; a view allocates nothing
    saved_bytes: int = 0
    seconds: float = 0.0  # forward; both stay 0 without `timing=True`
    backward_seconds: float = 0.0
    uncounted: int = 0  # how many ops may hide work that has no formula

    @property
    def flops(self) -> int:
        return 2 * self.macs

    def add(self, other: "Cost") -> None:
        self.macs += other.macs
        self.backward_flops += other.backward_flops
        self.allocated_bytes += other.allocated_bytes
        self.saved_bytes += other.saved_bytes
        self.seconds += other.seconds
        self.backward_seconds += other.backward_seconds
        self.uncounted += other.uncounted


class RunCosts:
    """Each figure is worked out when it is first asked for."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.work = count_work(trace)

    @cached_property
    def memory(self) -> MemoryUse:
        return MemoryUse(self.trace)

    @cached_property
    def by_op(self) -> list[Cost]:
        trace, made, costs = self.trace, self.memory.made_by_op(), []
        for op, macs in zip(trace.ops, self.work.macs, strict=True):
            if op.phase == "forward":
                costs.append(Cost(macs, 0, made[op.index], seconds=op.seconds or 0.0))
            else:
                costs.append(Cost(0, 2 * macs, backward_seconds=op.seconds or 0.0))
        for index in self.work.uncounted:
            costs[index].uncounted = 1
        for storage, index in self.memory.saved_by_op.items():
            costs[index].saved_bytes += trace.storages[storage].nbytes
        return costs

    @cached_property
    def by_call(self) -> list[Cost]:
        """Each call with those inside it, and with its share of backward."""
        calls = self.trace.calls
        totals = [Cost() for _ in calls]
        for op, cost in zip(self.trace.ops, self.by_op, strict=True):
            if op.call is not None:
                totals[op.call].add(cost)
        for call in reversed(calls):
            if call.parent is not None:
                totals[call.parent].add(totals[call.index])
        return totals

    def work_of(self, call: ModuleCall) -> Cost:
        """Return only a call's forward arithmetic, which takes far less finding than the rest."""
        macs, uncounted = self._macs_before, self.work.uncounted
        hidden = bisect_left(uncounted, call.stop) - bisect_left(uncounted, call.start)
        return Cost(macs[call.stop] - macs[call.start], uncounted=hidden)

    @cached_property
    def _macs_before(self) -> list[int]:
        pairs = zip(self.trace.ops, self.work.macs, strict=True)
        return [0, *accumulate([macs if op.phase == "forward" else 0 for op, macs in pairs])]

    @cached_property
    def by_module(self) -> dict[str, Cost]:
        """Each module that ran, by name, with the modules that are named below it."""
        own: dict[str, Cost] = {}
        for op, cost in zip(self.trace.ops, self.by_op, strict=True):
            if op.module is not None:
                own.setdefault(op.module, Cost()).add(cost)
        known = {module.name for module in self.trace.modules}
        totals: dict[str, Cost] = {}
        for name, cost in own.items():
            parts = name.split(".") if name else []
            for length in range(len(parts) + 1):
                if (above := ".".join(parts[:length])) in known:
                    totals.setdefault(above, Cost()).add(cost)
        return totals


def op_measure(trace: Trace, measure: str) -> list[float]:
    """Return each op's "flops", the bytes that it allocates ("memory"), or its seconds ("time")."""
    if measure == "flops":
        return [2.0 * macs for macs in count_work(trace).macs]
    if measure == "memory":
        return list(map(float, MemoryUse(trace).made_by_op()))
    if measure != "time":
        raise LoupeError(f"There is no measure {measure!r}. Give 'flops', 'memory' or 'time'.")
    require_timing(trace)
    return [op.seconds or 0.0 for op in trace.ops]


def require_timing(trace: Trace) -> None:
    if not trace.has_timing:
        raise LoupeError("This run has no times. Record it with watch(timing=True), or --timing.")


def register_formula(name: str, formula: UserFormula | None) -> None:
    """Say how many multiply-adds the ops with this name do, or with None take that back.

        register_formula("fused_mlp", lambda op: 2 * math.prod(op.inputs[0].shape) * 4096)

    The name is the one in `Costs.uncounted`. Backward counts the same work again for each of the
    op's first two inputs that needs a gradient.
    """
    if not isinstance(name, str) or not (formula is None or callable(formula)):
        raise LoupeError(
            "register_formula takes an op's name and a function from an Op to a number."
        )
    if formula is None:
        USER_FORMULAS.pop(name, None)
    else:
        USER_FORMULAS[name] = formula
