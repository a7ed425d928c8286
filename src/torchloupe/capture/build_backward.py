"""The part of the replay that rebuilds the autograd graph and the passes over it."""

from bisect import bisect_left
from collections import defaultdict

from torchloupe.capture.draft import Draft, Place
from torchloupe.capture.journal import BackwardCall, Handle, Journal, NodeEntry, NodeOutput, NodeRun
from torchloupe.capture.tensors import identity_of
from torchloupe.capture.values import nbytes_of
from torchloupe.trace import AutogradNode, Backward, Op, SavedTensor, TensorInfo


class BackwardBuilder:
    def __init__(self, draft: Draft, journal: Journal) -> None:
        self._draft, self._trace, self._values = draft, draft.trace, draft.values
        self._first_node = journal.first_node
        self._nodes: dict[NodeEntry, AutogradNode] = {}
        # Each thread numbers its nodes on its own, and a GPU's backward has its own thread.
        self._main_thread = journal.thread
        self._makers: defaultdict[int, dict[int, Op]] = defaultdict(dict)
        self._numbers: list[int] = []  # the main thread's first claimed numbers, in order
        self._runs: list[tuple[NodeRun, tuple[TensorInfo, ...]]] = []
        self._calls: list[
            tuple[BackwardCall, Backward, dict[tuple[NodeEntry, int], list[TensorInfo]]]
        ] = []

    def claim_nodes(self, op: Op, first: int, stop: int) -> None:
        """Note that `op` made these nodes, but for those that an op inside it made."""
        if stop > first:
            thread = self._runs[-1][0].thread if self._runs else self._main_thread
            makers = self._makers[thread]
            for number in range(first, stop):
                makers.setdefault(number, op)
            if thread == self._main_thread and (not self._numbers or first > self._numbers[-1]):
                self._numbers.append(first)

    def add_node(self, entry: NodeEntry) -> None:
        leaf = None if entry.leaf is None else self._values.read(entry.leaf)
        maker = self._maker_of(entry.number) if leaf is None else None
        forward = None if maker is None else maker.index
        saved = tuple([self._saved(name, handle, forward) for name, handle in entry.saved])
        attributes = self._draft.keywords(dict(entry.attributes), [])
        node = AutogradNode(
            len(self._nodes), entry.name, (), forward, leaf, saved, attributes, None
        )
        self._nodes[entry] = node
        self._trace.nodes.append(node)

    def mark_output(self, event: NodeOutput) -> None:
        self._nodes[event.node].output = self._values.read(event.output)

    def finish(self) -> None:
        for entry, node in self._nodes.items():
            node.next = tuple([self._nodes[n].index if n else None for n, _ in entry.next or ()])
        # No op makes a leaf's node, so it goes with the first op that used the leaf.
        nodes = self._trace.nodes
        for node in nodes:
            for target in (nodes[n] for n in node.next if n is not None and nodes[n].leaf):
                users = [op for op in (target.forward, node.forward) if op is not None]
                target.forward = min(users, default=None)

    def call(self, event: BackwardCall) -> None:
        draft, count = self._draft, len(self._trace.ops)
        if self._calls and self._calls[-1][0] is event:
            self._calls.pop()[1].stop = count
            draft.places.pop()
            return
        draft.site = event.site
        source = draft.source_at(event.site) or draft.places[-1].source
        roots, targets = (
            tuple(map(self._values.read, part)) for part in (event.roots, event.targets)
        )
        backward = Backward(event.function, roots, targets, source, count, count, bool(self._calls))
        self._trace.backwards.append(backward)
        self._calls.append((event, backward, {}))
        around = draft.places[-1]
        draft.places.append(Place("backward", around.module, source, around.call))

    def run_node(self, run: NodeRun) -> None:
        if self._runs and self._runs[-1][0] is run:
            self._end_node(*self._runs.pop())
        else:
            inputs = self._incoming(run)
            self._draft.places.append(self._place_of(run.node, inputs))
            self._runs.append((run, inputs))

    def _incoming(self, run: NodeRun) -> tuple[TensorInfo, ...]:
        """Return every gradient that was sent to the node. The engine sums those in one slot."""
        waiting = self._calls[-1][2]
        inputs: list[TensorInfo] = []
        for slot, handle in enumerate(run.incoming):
            sent = waiting.pop((run.node, slot), [])
            if handle is not None:
                sent = sent or [self._values.describe(handle, None, None, "gradient")]
                if handle.ref is not None and not self._values.is_known(handle):
                    self._values.bind(handle, sent[-1])  # a custom backward reads it
            inputs += sent
        return tuple(inputs)

    def _end_node(self, run: NodeRun, inputs: tuple[TensorInfo, ...]) -> None:
        draft, node = self._draft, self._nodes[run.node]
        draft.site = None
        outgoing = run.outgoing or []
        if node.leaf is None:
            computed = [
                self._values.read(h) for h in outgoing if h is not None and self._values.is_known(h)
            ]
            inputs += tuple(value for value in dict.fromkeys(computed) if value not in inputs)
        op = draft.add_op(node.name, inputs, run, "node")
        op.node = node.index
        outputs = []
        targets = run.node.next or [(None, 0)] * len(outgoing)
        for handle, (target, slot) in zip(outgoing, targets, strict=False):
            if handle is not None:
                outputs.append(self._gradient(handle, op, node))
                if target is not None:
                    self._calls[-1][2].setdefault((target, slot), []).append(outputs[-1])
        op.outputs = tuple(outputs)
        self._runs.append((run, inputs))  # its nodes were made on its thread
        self.claim_nodes(op, run.first_node, run.stop_node)
        self._runs.pop()
        draft.places.pop()

    def _gradient(self, handle: Handle, op: Op, node: AutogradNode) -> TensorInfo:
        name = f"{node.leaf.name}.grad" if node.leaf is not None and node.leaf.name else None
        value = self._values.describe(handle, op.index, name, "gradient")
        if identity_of(handle).ref is not None:
            self._values.bind(handle, value)
        return value

    def _place_of(self, entry: NodeEntry, inputs: tuple[TensorInfo, ...]) -> Place:
        node, around = self._nodes[entry], self._draft.places[-1]
        place = Place("backward", None, around.source)
        maker = self._trace.ops[node.forward] if node.forward is not None else self._op_after(entry)
        if maker is not None:
            place = Place("backward", maker.module, maker.source, maker.call, node.forward)
        elif entry.leaf is not None and inputs and inputs[-1].producer is not None:
            sender = self._trace.ops[inputs[-1].producer]
            place = Place("backward", sender.module, sender.source, sender.call, sender.forward)
        if (
            entry.leaf is not None
            and (owner := self._draft.names.owner_of.get(entry.leaf)) is not None
        ):
            module = self._trace.modules[owner]
            place.module = module.name if module.registered else place.module
        return place

    def _op_after(self, entry: NodeEntry) -> Op | None:
        """For a node that unseen code made during the run, return the next op that made one."""
        place = bisect_left(self._numbers, entry.number)
        if entry.leaf is not None or entry.number < self._first_node or place == len(self._numbers):
            return None
        return self._makers[self._main_thread][self._numbers[place]]

    def _maker_of(self, number: int) -> Op | None:
        if self._runs and number in (own := self._makers[self._runs[-1][0].thread]):
            return own[number]
        found = [makers[number] for makers in self._makers.values() if number in makers]
        return found[0] if len(found) == 1 else None

    def _saved(self, name: str, handle: Handle, forward: int | None) -> SavedTensor:
        values = self._values
        shape, dtype = values.shape_of(handle), values.text_of(handle.dtype)
        return SavedTensor(
            name, shape, dtype, nbytes_of(handle), values.storage_of(handle, forward)
        )
