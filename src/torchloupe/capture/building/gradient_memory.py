"""Working out when each gradient's memory was made and freed.

Following a gradient's storage as we do an activation's would stop the engine from adding into it.
Its address is enough to tell a view from a new tensor, and the graph tells who holds it.
"""

from collections import Counter

from torchloupe.capture.journal import Handle
from torchloupe.trace import Op, Storage, TensorInfo


class GradientMemory:
    """The gradients of one backward pass."""

    def __init__(self, storages: list[Storage]) -> None:
        self._storages = storages
        self._holders: Counter[int] = Counter()
        self._by_address: dict[int, int] = {}

    def start_node(self, arrived: list[tuple[Handle, TensorInfo]], before_op: int) -> None:
        """Note the gradient in each of a node's slots, as it arrives and as it was sent."""
        self._by_address = {}
        for handle, value in arrived:
            if value.storage is None:  # the seed of the pass
                self.place(handle, value, before_op)
                self.hold(value)
            if value.storage is not None and (address := _address(handle)) is not None:
                self._by_address[address] = value.storage

    def place(self, handle: Handle, value: TensorInfo, born: int) -> None:
        """Give a storage to a gradient that a node sends on."""
        address = _address(handle)
        if address is None or value.storage is not None:
            return
        if address not in self._by_address:
            self._by_address[address] = len(self._storages)
            self._holders[len(self._storages)] = 0
            self._storages.append(Storage(value.nbytes, value.device, born, born + 1))
        value.storage = self._by_address[address]

    def hold(self, value: TensorInfo) -> None:
        if value.storage is not None and value.storage in self._holders:
            self._holders[value.storage] += 1
            self._storages[value.storage].freed = None

    def release(self, value: TensorInfo, op: Op, *, is_taken_over: bool = False) -> None:
        """Let go after `op`. A leaf's `.grad` may take the memory over, and is counted itself."""
        if value.storage is not None and value.storage in self._holders:
            self._holders[value.storage] -= 1
            if self._holders[value.storage] <= 0:
                self._storages[value.storage].freed = op.index + (not is_taken_over)

    def close(self, before_op: int) -> None:
        for index in self._holders:
            if self._storages[index].freed is None:
                self._storages[index].freed = before_op


def _address(handle: Handle) -> int | None:
    return None if handle.details is None else handle.details.address
