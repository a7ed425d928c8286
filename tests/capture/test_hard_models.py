import gc
import weakref

import pytest
import torch

import torchloupe as loupe
from cases.hard_models import CASES
from support import plain_values, sources_of, state_of, tensors_in

pytestmark = pytest.mark.parametrize("name", CASES)


def test_watching_changes_no_result_or_gradient(name):
    def run(model, args, kwargs):
        outputs = tensors_in(model(*args, **kwargs))
        losses = [plain.abs().sum() for plain in map(dense, outputs) if plain.requires_grad]
        if losses:
            sum(losses).backward()
        gradients = [p.grad is not None and plain_values(p.grad) for p in model.parameters()]
        return [plain_values(output) for output in outputs], gradients

    def dense(tensor):
        return tensor.values() if tensor.is_nested else tensor

    for _ in range(3 if name == "scripted_child" else 1):  # TorchScript optimises as it runs
        expected = run(*CASES[name]())
    model, args, kwargs = CASES[name]()
    with loupe.watch(model) as recording:
        found = run(model, args, kwargs)
    if name == "transformer_fast_path":
        assert any("fused" in note for note in recording.notes)
        assert torch.allclose(
            torch.tensor(found[0][0][0]), torch.tensor(expected[0][0][0]), atol=1e-5
        )
    else:
        assert found == expected


@pytest.mark.parametrize("entry", [loupe.record, loupe.summary])
def test_nothing_is_left_changed(name, entry):
    model, args, kwargs = CASES[name]()
    if name == "lazy_layers":
        model(*args)
    before = state_of(model, args, kwargs)
    entry(model, *args, **kwargs)
    assert state_of(model, args, kwargs) == before


def test_totals_names_and_edges(name, tmp_path):
    model, args, kwargs = CASES[name]()
    recording = loupe.record(model, *args, **kwargs)
    table = recording.summary()
    assert table.total_params == sum(p.numel() for p in model.parameters())
    assert table.trainable_params == sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert {op.module for op in recording.ops} <= set(dict(model.named_modules()))
    assert [op.index for op in recording.ops] == list(range(len(recording.ops)))

    known = set(dict(model.named_parameters())) | set(dict(model.named_buffers()))
    call = recording._trace.calls[0]
    assert sources_of(recording, call.outputs[0]) - known, "no path from an input"
    for view in (table, recording.log()):
        for extension in ("txt", "md", "csv", "json", "html"):
            view.save(tmp_path / f"view.{extension}")
            assert (tmp_path / f"view.{extension}").stat().st_size


def test_no_tensor_or_module_is_kept_alive(name):
    model, args, kwargs = CASES[name]()
    with loupe.watch(model, restore=True) as recording:
        output = model(*args, **kwargs)
    held = [
        *tensors_in([output, args, kwargs]),
        *(() if name == "compiled" else model.parameters()),
    ]
    references = [weakref.ref(tensor) for tensor in held]
    del model, args, kwargs, output, held
    gc.collect()
    assert [reference() for reference in references] == [None] * len(references)
    assert recording.ops
