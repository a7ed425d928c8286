import contextlib
import copy
import io
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import torchloupe as loupe
from support import here, mlp, names, only, sources_of, state_of


def test_an_op_has_its_tensors_arguments_module_and_line():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(3, 4, 3, stride=2)

        def forward(self, image):
            self.line = here(1)
            return self.conv(image).flatten(start_dim=1)

    model = Net().double()
    conv, flatten = loupe.record(model, torch.randn(2, 3, 9, 9).double()).ops
    assert (conv.name, conv.phase, conv.module, flatten.module) == ("conv2d", "forward", "conv", "")
    assert conv.source == flatten.source == loupe.Source(__file__, model.line)
    assert [value.name for value in conv.inputs] == ["image", "conv.weight", "conv.bias"]
    assert [value.requires_grad for value in conv.inputs] == [False, True, True]
    (output,) = conv.outputs
    assert (output.shape, output.dtype, output.device) == ((2, 4, 4, 4), "float64", "cpu")
    assert (output.nbytes, output.name, output.id) == (
        2 * 4 * 4 * 4 * 8,
        None,
        flatten.inputs[0].id,
    )
    assert conv.args[3:] == ((2, 2), (0, 0), (1, 1), 1)
    assert flatten.kwargs == {"start_dim": 1}


def test_ops_have_the_names_that_were_written_and_queries_are_not_ops():
    def program(x):
        assert x.size(0) == len(x) == x.shape[0] and x.dim() and x.is_contiguous() and repr(x)
        y = 1 - x.T @ x.mT.data
        y += 1
        y[0] = y[1] ** 2
        return F.max_pool1d(y, 2).sum().item(), int(y[0, 0]), y.int()

    expected = "T mT data matmul rsub add_ getitem pow setitem max_pool1d sum item getitem int int"
    assert names(loupe.record(program, torch.randn(2, 2))) == expected.split()


def test_inputs_are_named_by_their_path():
    class Holder:
        __slots__ = ("values",)

    def program(batch, holder, *, scale):
        return batch["x"][1] + holder.values * scale

    holder = Holder()
    holder.values = torch.ones(1)
    recording = loupe.record(program, {"x": [0, torch.ones(1)]}, holder, scale=torch.ones(1))
    found = {value.name for op in recording.ops for value in op.inputs}
    assert found == {"batch['x'][1]", "holder.values", "scale", None}


def test_modules_outside_the_model_have_no_name():
    model, criterion = mlp(), nn.MSELoss()
    with loupe.watch(model) as recording:
        criterion(model(torch.randn(3, 4)), torch.zeros(3, 2))
    assert only(recording, "mse_loss").module is None
    assert "MSELoss" in str(recording.log())


def test_without_a_model_the_modules_met_are_named():
    first, second = mlp(), nn.Linear(2, 1)
    with loupe.watch() as alone:
        nn.MSELoss()(first(torch.ones(4)), torch.ones(2))
    assert [op.module for op in alone.ops if op.name != "ones"] == ["0", "1", "2", "MSELoss"]
    with loupe.watch() as pair:
        second(first(torch.ones(4)))
    assert [op.module for op in pair.ops][1:] == [*(f"Sequential.{n}" for n in range(3)), "Linear"]
    assert pair.summary().total_params == 58 + 3


def test_forward_called_directly_or_through_super():
    class Inner(nn.Linear):
        def forward(self, x):
            return super().forward(x).tanh()

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = Inner(2, 2)

        def forward(self, x):
            for _ in range(3):
                x = self.inner.forward(x)
            return self.inner(x).neg()

    recording = loupe.record(Outer().forward, torch.ones(2))
    assert [op.module for op in recording.ops] == ["inner"] * 8 + [""]
    assert recording.summary().rows[1].calls == 4


@pytest.mark.parametrize("surprise", ["none", "module", "exception"])
@pytest.mark.parametrize("grad", [False, True])
def test_a_long_loop_of_simple_layers_is_recorded_like_a_short_one(surprise, grad):
    stranger = mlp()

    class Loop(nn.Module):
        def __init__(self):
            super().__init__()
            self.cell, self.squash, self.gate = nn.Linear(4, 4), nn.Tanh(), nn.ReLU(inplace=True)

        def forward(self, x):
            self.line = here(2)
            for _ in range(50):
                x = self.squash(self.gate(self.cell(x)))
            if surprise == "exception":
                self.cell(x[:3])
            return stranger(x) if surprise == "module" else x

    model, x = nn.Sequential(Loop(), nn.Identity()), torch.ones(4)
    before = state_of(model)
    with torch.set_grad_enabled(grad), loupe.watch(model) as recording:
        for _ in range(2):
            try:
                model(x)
            except RuntimeError:
                assert surprise == "exception"
    assert state_of(model) == before
    assert [op.module for op in recording.ops[:150]] == ["0.cell", "0.gate", "0.squash"] * 50
    assert {op.source.line for op in recording.ops[:150]} == {model[0].line}
    rows = {row.name: row for row in recording.summary().rows}
    assert (rows["0"].calls, rows["0.squash"].calls) == (2, 100)
    assert rows["1"].calls == (0 if surprise == "exception" else 2)
    assert (
        rows["0"].output_shapes == {"none": ((4,),), "module": ((2,),), "exception": ()}[surprise]
    )


def test_past_the_limit_the_run_goes_on_and_every_view_says_so():
    model, x = nn.Sequential(mlp(), nn.BatchNorm1d(2)), torch.randn(3, 4)
    before, expected = state_of(model), copy.deepcopy(model)(x)
    with loupe.watch(model, limit=2, restore=True) as recording:
        output = model(x)
        output.sum().backward()
    assert torch.equal(output, expected)
    assert state_of(model) == before
    assert recording.truncated and names(recording) == ["linear", "relu"]
    for view in (recording.log(), recording.summary()):
        assert "limit of 2 ops" in str(view) and "limit of 2 ops" in view._repr_html_()
    assert "never ran" not in str(recording.summary())
    with loupe.watch(limit=1) as exact:
        x.sin()
    assert not exact.truncated


def test_nested_and_repeated_recordings_agree():
    model, x = mlp(), torch.randn(3, 4)
    watcher = loupe.watch(model)
    with watcher as outer, watcher as inner:
        model(x).sum().backward()
    with watcher as again:
        model(x).sum().backward()
    seen = [[(op.name, op.module) for op in r.ops] for r in (outer, inner, again)]
    assert seen[0] == seen[1] == seen[2] and len(seen[0]) > 10
    with loupe.watch(model) as around:
        recorded = loupe.record(model, x)
    assert names(around) == names(recorded) == ["linear", "relu", "linear"]


def test_another_threads_work_does_not_leak_in():
    model, x = mlp(), torch.randn(3, 4)
    theirs = []

    def work():
        with loupe.watch(model) as recording:
            model(x).exp().sum().backward()
        theirs.append(recording)

    def interrupt(*_):
        if threading.current_thread() is threading.main_thread():
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()

    model[1].register_forward_hook(interrupt)
    with loupe.watch(model) as recording:
        output = model(x)
        output.register_hook(interrupt)
        output.sum().backward()
    assert "exp" not in names(recording) and names(recording).count("AccumulateGrad") == 4
    assert [row.calls for row in recording.summary().rows] == [1] * 4
    assert [names(other, "forward") for other in theirs] == [
        ["linear", "relu", "linear", "exp", "sum"]
    ] * 2


def test_copying_saving_and_converting_a_watched_model_work():
    model = mlp()
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        with loupe.watch(model) as recording:
            model(torch.randn(4))
            twin = copy.deepcopy(model)
            torch.save(model, io.BytesIO())
            model.double().load_state_dict(twin.state_dict())
        model.float()
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    assert not twin[0]._forward_hooks and recording.summary().total_params == 58


def test_compiled_code_is_recorded_and_compiles_again_afterwards():
    graphs = []
    compiled = torch.compile(lambda x: x.sin().cos(), backend=lambda g, _: graphs.append(g) or g)
    recording = loupe.record(compiled, torch.ones(2))
    assert names(recording) == ["sin", "cos"] and "eagerly" in recording.notes[0] and not graphs
    compiled(torch.ones(2))
    assert len(graphs) == 1


def test_tracing_and_exporting_work_inside_a_watch():
    model, x = mlp(), torch.ones(3, 4)
    with loupe.watch(model) as recording:
        traced = torch.jit.trace(model, x)
        shapes = ({0: torch.export.Dim.AUTO},)
        exported = torch.export.export(model, (x,), dynamic_shapes=shapes, strict=False)
    wider = torch.randn(5, 4)
    assert torch.equal(traced(wider), model(wider)) and torch.equal(
        exported.module()(wider), model(wider)
    )
    assert "was not recorded" in recording.notes[0]


def test_an_exception_comes_out_as_it_is_with_a_note():
    model = nn.Sequential(mlp(), nn.Linear(3, 1))
    with pytest.raises(RuntimeError, match="mat1") as caught, loupe.watch(model) as recording:
        model(torch.randn(5, 4))
    assert "(5, 2)" in caught.value.__notes__[0]
    assert str(recording.error) == f"RuntimeError: {caught.value}"
    failed = recording.ops[-1]
    assert recording.error.op == failed.index and failed.outputs == ()
    assert [value.shape for value in failed.inputs] == [(5, 2), (1, 3), (1,)]
    assert "1.weight (1, 3)" in str(recording.log())


def test_an_error_that_the_program_catches_does_not_end_the_run():
    def program(x):
        try:
            x.view(7)
        except RuntimeError:
            raise_later = x.sin()
        raise KeyError(raise_later.shape)

    with pytest.raises(KeyError), loupe.watch() as recording:
        program(torch.ones(2))
    assert only(recording, "view").error and recording.error.op is None
    assert recording.error.source.function == "program"


@pytest.mark.parametrize("bad", [None, nn.Linear, {"weight": 1}, 3])
def test_what_is_not_a_model_is_refused(bad):
    with pytest.raises(loupe.LoupeError, match="Give"):
        loupe.record(bad, torch.ones(1))


def test_a_recording_cannot_be_read_while_it_runs():
    with loupe.watch() as recording, pytest.raises(loupe.LoupeError, match="still running"):
        recording.log()


@pytest.mark.parametrize("other_mode", [contextlib.nullcontext, lambda: torch.device("cpu")])
@pytest.mark.parametrize("join", [torch.stack, torch.cat])
def test_a_torch_function_on_tensordicts_keeps_its_edges(join, other_mode):
    from tensordict import TensorDict

    def joined(first, second):
        return (
            join([TensorDict(a=first, batch_size=2), TensorDict(a=second, batch_size=2)])["a"] * 2
        )

    with other_mode():
        recording = loupe.record(joined, torch.randn(2, 3), torch.randn(2, 3))
    assert sources_of(recording, only(recording, "mul").outputs[0]) == {"first", "second"}
    assert only(recording, join.__name__).source is not None


def test_layers_under_a_call_of_super_have_the_subclasss_line():
    class Stack(nn.Sequential):
        def forward(self, x):
            return super().forward(x)

    line = here(-2)
    recording = loupe.record(Stack(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4)), torch.randn(4))
    assert [op.source.line for op in recording.ops] == [line] * 3
