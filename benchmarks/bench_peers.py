"""torchloupe beside the tools that it replaces, as Markdown. Arguments narrow it: Summary GPT-2.

Each cell is measured in a new interpreter. The other tools need `dot` on PATH.
"""

import compileall
import contextlib
import functools
import gc
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from peers import IMPORTS, JOBS, NEEDS_GRADIENTS, PATCHES_TORCH
from tabulate import tabulate
from timing import keep_freed_memory
from workloads import TinyOpLoop, gpt2, resnet50

TIME_LIMIT = 45  # seconds for one call
SECONDS_OF_ROUNDS, MIN_ROUNDS, MAX_ROUNDS = 5, 3, 25
MODELS = {
    "ResNet-50": resnet50,
    "GPT-2": gpt2,
    "Loop": lambda size: (TinyOpLoop(1000 * size), torch.randn(4, 16)),
}
SIZES = (1, 10)


def timed(run):
    """Return the CPU seconds of a call, with those of the Graphviz that it starts."""

    def now():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    gc.collect()  # torchviz leaves its graph in a cycle, which would burden the next call
    signal.alarm(TIME_LIMIT)
    start = now()
    run()
    return now() - start


def measure(name, size, job, tool):
    """Return the tool's time and the process's peak memory, as ratios to the plain run's."""
    torch.set_num_threads(1)
    torch.set_grad_enabled(job in NEEDS_GRADIENTS)
    model, x = MODELS[name](int(size))
    plain = functools.partial(model.eval(), x)
    before, plain_peak = min(timed(plain) for _ in range(2)), peak_memory()
    run = JOBS[job][tool](model, x)
    first = timed(run)
    memory = peak_memory() / plain_peak
    if first > TIME_LIMIT / 4:
        return first / before, memory
    keep_freed_memory()
    rounds = min(MAX_ROUNDS, max(MIN_ROUNDS, int(SECONDS_OF_ROUNDS / (before + first))))
    is_patched = tool in PATCHES_TORCH
    ratios = (timed(run) / (before if is_patched else timed(plain)) for _ in range(rounds))
    return statistics.median(ratios), memory


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def write_cell(*case):
    try:
        text = "{} ({})".format(*map(figure, measure(*case)))
    except Exception as error:
        text = "refuses" if type(error).__name__ == "LoupeError" else type(error).__name__
    Path("cell.txt").write_text(text)


def cell(name, size, job, tool):
    command = [sys.executable, os.path.abspath(__file__), "--cell", name, str(size), job, tool]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(command, cwd=folder, start_new_session=True, **quiet)
        status = process.wait()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # a layout may have outlived it
        failure = f"over {TIME_LIMIT} s" if status == -signal.SIGALRM else "crashes"
        text = failure if status else Path(folder, "cell.txt").read_text()
    print(f"{name} ×{size}, {job}, {tool}: {text}", file=sys.stderr, flush=True)
    return text


def figure(ratio):
    return f"{ratio:,.{2 if ratio < 10 else 0}f}"


def import_share(modules):
    """Return the time of an import after torch's, as a share of torch's."""
    program = "from time import process_time as t; a = t(); import torch; b = t(); "
    command = [sys.executable, "-c", program + f"import {modules}; print((t() - b) / (b - a))"]
    runs = (subprocess.run(command, capture_output=True, check=True) for _ in range(3))
    return statistics.median(float(run.stdout) for run in runs)


def main(words):
    if shutil.which("dot") is None:
        sys.exit("The other tools need Graphviz. Install it, as with `apt install graphviz`.")
    jobs = [job for job in JOBS if job in words] or list(JOBS)
    rows = [(job, tool) for job in jobs for tool in JOBS[job]]
    table = {"Job": [job for job, _ in rows], "Tool": [tool for _, tool in rows]}
    for name in [name for name in MODELS if name in words] or MODELS:
        for size in SIZES:
            title = name if size == 1 else f"{name} ×{size}"
            table[title] = [cell(name, size, *row) for row in rows]
    print("Time (and peak memory), as ratios to the plain run:\n")
    print(tabulate(table, "keys", "github", disable_numparse=True))
    if not words:
        # pip compiles the others, but not an editable install.
        compileall.compile_dir(Path(__file__).parent.parent / "src", quiet=1)
        shares = {tool: [f"{import_share(modules):.1%}"] for tool, modules in IMPORTS.items()}
        print("\nImport time, after torch's and as a share of it:\n")
        print(tabulate(shares, "keys", "github"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--cell"]:
        write_cell(*sys.argv[2:])
    else:
        main(sys.argv[1:])
