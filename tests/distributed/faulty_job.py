"""A training script that knows nothing of torchloupe, with the fault that its argument names."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("gloo")
FAULT, RANK = sys.argv[1], dist.get_rank()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.used = nn.Linear(4, 2)
        self.spare = nn.Linear(4, 2) if FAULT == "unused" else None

    def forward(self, x):
        return self.used(x)


model = nn.parallel.DistributedDataParallel(Net())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(5):
    if step == 3 and FAULT == "crash" and RANK == 1:
        torch.ones(2, 5) @ torch.ones(4)  # the crash
    if step == 3 and FAULT == "abort" and RANK == 1:
        os.abort()  # the abort
    if step == 3 and FAULT == "hang":
        Path(f"hanging.{RANK}").touch()
        if RANK == 1:
            dist.barrier()  # the barrier
    loss = model(torch.ones(2, 4)).sum()
    loss.backward()  # the backward
    optimizer.step()
dist.destroy_process_group()
