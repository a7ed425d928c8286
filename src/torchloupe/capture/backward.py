"""Recording a backward pass, through a hook before and after each node."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import get_ident
from typing import Any

from torch import Tensor
from torch.autograd.graph import GradientEdge, Node

from torchloupe.capture import internals
from torchloupe.capture.arguments import tensors_in
from torchloupe.capture.journal import BackwardCall, Handle, NodeEntry, NodeRun, OpEvent, Site
from torchloupe.capture.state import State

Gradients = tuple[Tensor | None, ...]


class BackwardPass:
    """One call of `backward` or `grad`."""

    def __init__(self, state: State, mode: object, passes: list["BackwardPass"]) -> None:
        self._state = state
        self._mode = mode
        self._passes = passes  # those under way, outermost first
        self._running: dict[NodeEntry, NodeRun] = {}
        self._hooks = ExitStack()
        self._on_cpu = True

    def run(
        self,
        name: str,
        func: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        site: Site | None,
    ) -> Any:
        state, journal = self._state, self._state.journal
        differentiated = args[0] if isinstance(args[0], tuple | list) else args[:1]
        roots = tensors_in(differentiated)
        targets = tensors_in(args[1] if name == "grad" else kwargs.get("inputs"))
        handle_of = state.unseen.handle_of
        call = BackwardCall(name, site, list(map(handle_of, roots)), list(map(handle_of, targets)))
        self._on_cpu = all(handle.device.type == "cpu" for handle in call.roots)
        state.graph.explore_behind(roots, self._attach)
        with internals.no_function_modes():
            edges = [item.node for item in differentiated if isinstance(item, GradientEdge)]
            state.graph.explore(edges, self._attach)
        state.hooks.turn_on()
        journal.events.append(call)
        threads = set(state.threads)
        self._passes.append(self)
        state.open_calls.append(None)
        try:
            result = func(*args, **kwargs)
        except Exception as error:
            self._blame(error, call)
            raise
        finally:
            self._hooks.close()
            state.locator.close_scopes(len(state.open_calls), failed=True)
            state.open_calls.pop()
            self._passes.pop()
            state.threads &= threads
            journal.events += [*reversed(self._running.values()), call]
        if name == "grad" and not journal.truncated:
            seeds = map(handle_of, tensors_in(kwargs.get("grad_outputs")))
            event = OpEvent(name, site, (tuple(call.roots), tuple(call.targets), *seeds))
            event.outputs = [state.tensors.add(tensor) for tensor in tensors_in(result)]
            journal.add_op(event)
        return result

    def _blame(self, error: Exception, call: BackwardCall) -> None:
        state = self._state
        if state.errors.has_culprit(error) or not state.journal.has_room():
            return
        if self._running:
            state.errors.blame(error, next(reversed(self._running.values())))
        else:
            event = OpEvent(call.function, call.site, tuple(call.roots))
            state.errors.blame(error, event)
            state.journal.add_op(event)

    def _attach(self, node: Node, entry: NodeEntry) -> None:
        runs_python = internals.custom_function_name(node) is not None
        self._hooks.enter_context(node.register_prehook(partial(self._before, entry, runs_python)))
        self._hooks.enter_context(node.register_hook(partial(self._after, entry, runs_python)))

    def _is_ours(self) -> bool:
        # A leaf's node is shared with nested passes, and with those of other threads.
        is_our_thread = not self._on_cpu or get_ident() in self._state.threads
        return is_our_thread and self._passes[-1] is self

    def _before(self, entry: NodeEntry, runs_python: bool, gradients: Gradients) -> None:
        state, journal = self._state, self._state.journal
        if not self._is_ours() or not journal.has_room():
            return
        journal.op_count += 1
        state.threads.add(get_ident())
        with internals.no_function_modes():
            describe = state.tensors.find_or_add if runs_python else self._describe
            incoming = [None if tensor is None else describe(tensor) for tensor in gradients]
        run = self._running[entry] = NodeRun(entry, get_ident(), incoming)
        run.first_node = internals.next_sequence_number()
        journal.events.append(run)
        # The mode is off inside `backward()`. With it back on, custom backwards and checkpoints
        # are seen. If the node raises, the engine resets the stack of modes itself.
        internals.push_function_mode(self._mode)

    def _after(
        self, entry: NodeEntry, runs_python: bool, gradients: Gradients, _: Gradients
    ) -> None:
        if not self._is_ours() or (run := self._running.pop(entry, None)) is None:
            return
        state = self._state
        internals.remove_function_mode(self._mode)
        state.locator.close_scopes(len(state.open_calls))
        run.stop_node = internals.next_sequence_number()
        with internals.no_function_modes():
            if entry.leaf is not None:
                leaf = entry.leaf.ref()
                gradient = None if leaf is None else leaf.grad
                run.outgoing = [None if gradient is None else state.tensors.add(gradient)]
            else:
                describe = state.tensors.add if runs_python else self._measure
                run.outgoing = [
                    None if tensor is None else describe(tensor) for tensor in gradients
                ]
        state.journal.events.append(run)

    def _describe(self, tensor: Tensor) -> Handle:
        # A Python reference to a gradient's storage would stop the engine from adding into it.
        return self._state.tensors.describe(tensor, follow_memory=False)

    def _measure(self, tensor: Tensor) -> Handle:
        return self._state.tensors.measure(self._describe(tensor), tensor)
