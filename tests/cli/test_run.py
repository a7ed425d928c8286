import subprocess
import sys

import pytest

TRAIN = """
import sys, torch
from torch import nn
model = nn.ModuleDict({"even": nn.Linear(4, 1), "odd": nn.Linear(4, 1)})
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(1, 41):
    x = torch.rand(8, 4) + 1
    x = (x - 5 * (step == int(sys.argv[1]))).log()
    loss = model["odd" if step % 2 else "even"](x).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("finished")
"""
ECHO = """
import os, pickle, sys
os.environ["OMP_NUM_THREADS"] = "1"
assert "torch" not in sys.modules
class Own: pass
pickle.dumps(Own())
print(sys.argv, __name__, __file__, __package__ or None, sys.path[0])
sys.exit(7)
"""


def python(folder, *words):
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


def run(folder, program, *options, arguments=()):
    (folder / "train.py").write_text(program)
    return python(folder, "-m", "torchloupe", "run", *options, "train.py", *arguments)


@pytest.mark.parametrize(
    "target", [["tools/echo.py"], ["-m", "tools.echo"], ["-m", "tools"], ["tools"]]
)
def test_the_script_sees_what_it_would_under_python(tmp_path, target):
    (tmp_path / "tools").mkdir()
    for name in ("echo.py", "__main__.py"):
        (tmp_path / "tools" / name).write_text(ECHO)
    words = [*target, "--steps", "x", "-m", "--", "--help"]
    ours, plain = python(tmp_path, "-m", "torchloupe", "run", *words), python(tmp_path, *words)
    assert (ours.returncode, ours.stdout) == (7, plain.stdout)


def test_a_nan_born_once_is_explained_after_it_has_poisoned_the_weights(tmp_path):
    result = run(tmp_path, TRAIN, "--numerics", "--strict", arguments=[25])
    assert result.returncode == 3 and result.stdout == "finished\n"
    assert "1 finding in 40 steps" in result.stderr
    assert "Step 25:\nnon-finite: log made NaN\n  train.py:8 " in result.stderr


def test_a_layer_that_learns_in_other_steps_is_healthy_and_the_script_can_be_stopped(tmp_path):
    result = run(tmp_path, TRAIN, "--steps", 4, "--stop", "--strict", arguments=[0])
    assert (result.returncode, result.stdout) == (0, "")
    assert "no findings in 4 steps" in result.stderr


def test_a_crash_has_pythons_traceback_and_then_the_cause(tmp_path):
    program = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(4, 1))
for width in (4, 4, 5):
    x = torch.ones(2, width)
    model(x)
"""
    result = run(tmp_path, program)
    traceback, _, report = result.stderr.partition("\ntorchloupe: ")
    plain = python(tmp_path, "train.py").stderr.splitlines()
    assert result.returncode == 1 and "torchloupe" not in traceback.replace(sys.prefix, "")
    assert traceback.splitlines()[:3] == plain[:3] and traceback.splitlines()[-1] == plain[-1]
    assert "Step 3:\nshape: Linear '0' expects 4 features and got 5" in report
    assert "x = torch.ones(2, width)" in report


def test_a_copied_target_network_is_healthy_and_a_workers_batch_is_the_loops(tmp_path):
    program = """
import copy, torch
online = torch.nn.Sequential(torch.nn.Linear(4, 1))
target, optimizer = copy.deepcopy(online), torch.optim.SGD(online.parameters())
data = [torch.ones(4), torch.ones(4).double()]
for x in torch.utils.data.DataLoader(data, num_workers=1, multiprocessing_context="fork"):
    (online(x) - target(x).detach()).square().sum().backward()
    optimizer.step()
"""
    report = run(tmp_path, program).stderr.partition("\ntorchloupe: ")[2]
    assert (
        report.startswith("1 finding in 2 steps") and "loader's worker, at\n  train.py:6 " in report
    )


def test_two_models_of_one_class_are_told_apart(tmp_path):
    program = """
import torch
encoder, decoder = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD([*encoder.parameters(), *decoder.parameters()])
for _ in range(3):
    decoder(encoder(torch.ones(4)).detach()).sum().backward()
    optimizer.step()
"""
    report = run(tmp_path, program).stderr
    assert "1 finding in 3 steps" in report and "detach cuts the path" in report


def test_a_missing_script_is_refused(tmp_path):
    result = python(tmp_path, "-m", "torchloupe", "run", "nothing.py")
    assert result.returncode == 2 and "no file nothing.py" in result.stderr
