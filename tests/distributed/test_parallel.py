import json

import pytest
from distributed.launch import HERE, SECONDS, output_of, torchrun

import torchloupe as loupe
from capabilities import SHOWS_REDUCTIONS, needs_fsdp
from saved.views import every_view
from support import names, sources_of

each_kind = pytest.mark.parametrize("kind", ["ddp", pytest.param("fsdp", marks=needs_fsdp), "tp"])
WEIGHTS = {f"{layer}.{part}" for layer in ("up", "down", "head") for part in ("weight", "bias")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parallel")
    with torchrun(folder, HERE / "parallel_job.py") as job:
        assert job.wait(SECONDS) == 0, output_of(folder)
    return folder


def truth(folder, rank):
    return json.loads((folder / f"truth.{rank}.json").read_text())


@each_kind
def test_gradients_and_communication_are_those_of_a_plain_run(kind, folder):
    for rank in (0, 1):
        found = truth(folder, rank)[kind]
        assert found["plain"] == found["watched"] == found["summarised"]
        assert found["keeps its parameters"] and not truth(folder, rank)["kernel is left"]
        ops = loupe.load(folder / f"{kind}.{rank}.json").ops
        assert sum(op.collective is not None for op in ops) == found["plain"][0] > 0


@each_kind
@pytest.mark.parametrize("run", ["", ".inference"])
def test_the_model_shows_without_its_plumbing(kind, run, folder):
    recording = loupe.load(folder / f"{kind}{run}.1.json")
    table = recording.summary()
    assert [(row.name, row.class_name) for row in table.rows] == [
        ("", "Net"),
        *((name, "Linear") for name in ("up", "down", "head")),
    ]
    assert table.total_params == 4 * 8 + 8 + 8 * 4 + 4 + 4 * 3 + 3
    assert f"Rank 1 of 2 holds {truth(folder, 1)[kind]['local']} parameters" in str(table)
    inside = [op for op in recording.ops if op.phase == "forward" and op.module is not None]
    own = [op for op in inside if not op.collective and op.name not in ("from_local", "to_local")]
    assert [op.name for op in own] == ["linear", "relu", "linear", "add", "linear"]
    assert sources_of(recording, own[-1].outputs[0]) >= WEIGHTS
    assert recording.costs().macs == 2 * (32 + 32 + 12) and not recording.costs().uncounted
    assert not recording.diagnose()
    assert "refused" not in every_view(recording)["graph"]


@needs_fsdp
def test_placements_and_local_shapes(folder):
    notes = {
        (kind, row.name): "; ".join(row.notes)
        for kind in ("fsdp", "tp")
        for row in loupe.load(folder / f"{kind}.1.json").summary().rows
    }
    assert "weight (3, 4) Shard(0) local (1, 4)" in notes["fsdp", "head"]
    assert "weight (4, 8) Shard(1) local (4, 4); bias (4,) Replicate" in notes["tp", "down"]
    assert "output (2, 8) Shard(1) local (2, 4)" in notes["tp", "up"]


@needs_fsdp
def test_who_communicates_and_how_much(folder):
    def traffic(kind):
        ops = loupe.load(folder / f"{kind}.0.json").ops
        return [(c.name, c.issuer, c.nbytes) for op in ops if (c := op.collective)]

    assert traffic("ddp") == [("all_reduce", "DDP", 91 * 4)]
    assert traffic("tp") == [("all_reduce", "DTensor", 2 * 4 * 4)]
    assert {item[:2] for item in traffic("fsdp")} == {
        ("all_gather", "FSDP"),
        ("reduce_scatter", "FSDP"),
    }


def test_collectives_called_by_hand(folder):
    a, b = (loupe.load(folder / f"by_hand.{rank}.json") for rank in (0, 1))
    found = [op.collective for op in a.ops if op.collective]
    assert [(c.name, c.nbytes, c.reduction, c.peer) for c in found] == [
        ("all_reduce", 16, "max" if SHOWS_REDUCTIONS else "", None),
        ("all_gather", 16, "", None),
        ("broadcast", 16, "", 1),
        ("send", 16, "", 1),
        ("barrier", 0, "", None),
        ("all_gather", 16, "", None),  # softmax along the sharded axis
    ]
    assert [c.group == "world" for c in found] == [False, *[True] * 5]
    assert any("ReduceOp.op" in note for note in a.notes) != SHOWS_REDUCTIONS
    assert names(a).count("all_reduce") == 1
    assert "The ranks agree on the 6 collectives" in str(loupe.diff(a, b))


@each_kind
def test_healthy_ranks_do_not_differ(kind, folder):
    result = loupe.diff(folder / f"{kind}.0.json", folder / f"{kind}.1.json")
    assert not result, str(result)
