"""Running two real ranks with torchrun, on loopback only and for a limited time."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

SECONDS = 120
HERE = Path(__file__).parent


@contextmanager
def torchrun(folder, *words):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", *map(str, words)]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    with (folder / "output.txt").open("w") as output:
        job = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        try:
            yield job
        finally:
            job.send_signal(signal.SIGTERM)  # torchrun passes it on, and kills what stays
            job.wait(SECONDS)


def output_of(folder):
    return (folder / "output.txt").read_text()


def wait_for_files(folder, job, *names):
    deadline = time.monotonic() + SECONDS
    while not all((folder / name).exists() for name in names):
        assert job.poll() is None and time.monotonic() < deadline, output_of(folder)
        time.sleep(0.05)
