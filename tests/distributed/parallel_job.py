"""One rank of a job that records each kind of parallelism, and notes what torch itself reports."""

import json
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import torchloupe as loupe

dist.init_process_group("gloo")
RANK, MESH, WORLD = dist.get_rank(), init_device_mesh("cpu", (2,)), dist.group.WORLD


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down, self.head = nn.Linear(4, 8), nn.Linear(8, 4), nn.Linear(4, 3)

    def forward(self, x):
        return self.head(x + self.down(self.up(x).relu()))


def fsdp(model):
    fully_shard(model.down, mesh=MESH)
    return fully_shard(model, mesh=MESH)


def tensor_parallel(model):
    return parallelize_module(model, MESH, {"up": ColwiseParallel(), "down": RowwiseParallel()})


def local(tensor):
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def train(model):
    before = WORLD._get_sequence_number_for_group()
    model(torch.linspace(-1, 1, 8).view(2, 4)).square().sum().backward()
    return WORLD._get_sequence_number_for_group() - before


def results(model, collectives):
    return [collectives, [local(p.grad).tolist() for p in model.parameters()]]


def built(wrap):
    torch.manual_seed(0)
    return wrap(Net())


truth = {}
WRAPS = {"ddp": nn.parallel.DistributedDataParallel, "fsdp": fsdp, "tp": tensor_parallel}
if not hasattr(torch.cpu.Stream, "record_event"):  # FSDP2 needs a GPU in this torch
    del WRAPS["fsdp"]
for name, wrap in WRAPS.items():
    plain, watched, summarised = built(wrap), built(wrap), built(wrap)
    with loupe.watch(watched, numerics=True) as recording:
        count = train(watched)
    recording.save(f"{name}.{RANK}.json")
    held = list(map(id, summarised.parameters()))
    with torch.no_grad():
        loupe.record(summarised, torch.ones(2, 4)).save(f"{name}.inference.{RANK}.json")
    loupe.summary(summarised, torch.ones(2, 4))
    truth[name] = {
        "keeps its parameters": held == list(map(id, summarised.parameters())),
        "plain": results(plain, train(plain)),
        "watched": results(watched, count),
        "summarised": results(summarised, train(summarised)),
        "local": sum(local(p).numel() for p in watched.parameters()),
    }

pair = dist.new_group([0, 1])
with loupe.watch() as recording:
    x = torch.ones(4)
    dist.all_reduce(x, dist.ReduceOp.MAX, group=pair)
    dist.all_gather([torch.empty(4), torch.empty(4)], x)
    dist.broadcast(x, 1, async_op=True).wait()
    (dist.recv if RANK else dist.send)(x, 1 - RANK)
    dist.barrier()
    DTensor.from_local(x.view(2, 2), MESH, [Shard(0)]).softmax(0).full_tensor().neg()
recording.save(f"by_hand.{RANK}.json")
truth["kernel is left"] = torch._C._dispatch_has_kernel_for_dispatch_key(
    "c10d::barrier", "BackendSelect"
)
Path(f"truth.{RANK}.json").write_text(json.dumps(truth))
dist.destroy_process_group()
