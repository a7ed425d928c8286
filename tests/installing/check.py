"""Install the last commit as a user would, from a wheel and from git, and use it.

Arguments go to `pip install`, so `torch==2.6.0` checks that torch.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
MODEL = """
from torch import nn

def build():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10))
"""
PROGRAM = """
import sys
import torch
import torchloupe as loupe
from net import build

assert loupe.__file__.startswith(sys.prefix), loupe.__file__
model, x = build(), torch.randn(1, 3, 8, 8)
loupe.summary(model, x).save("api.txt")
recording = loupe.record(model, x)
recording.graph().save("api.svg")
recording.graph().save("api.png")
recording.save("api.html")
print(f"Python {sys.version.split()[0]}, torch {torch.__version__}")
"""
COMMANDS = {"txt": "summary", "svg": "graph", "png": "graph", "html": "report"}
CONTENTS = {
    "txt": [b"Conv2d", b"3,114"],
    "svg": [b"<svg", b"Conv2d"],
    "png": [b"\x89PNG", b"IEND"],
    "html": [b"Conv2d", b"addEventListener", b"font-family"],  # the run, the script and the style
}


def run(folder, *command, **variables):
    subprocess.run(command, cwd=folder, env=ENVIRONMENT | variables, check=True)


def new_venv(folder):
    venv.create(folder / "venv", with_pip=True)
    return folder / "venv" / ("Scripts" if os.name == "nt" else "bin")


def build_wheel(folder):
    # A clone has nothing that an earlier build left behind.
    run(folder, "git", "clone", "--quiet", ROOT, "clone")
    run(folder, new_venv(folder) / "pip", "wheel", "--quiet", "--no-deps", "./clone")
    (wheel,) = folder.glob("*.whl")
    return wheel


def check(requirement):
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        scripts = new_venv(folder)
        run(
            folder,
            scripts / "pip",
            "install",
            "--quiet",
            "--no-compile",
            requirement,
            *sys.argv[1:],
        )
        (folder / "net.py").write_text(MODEL)
        alone = {"PATH": str(scripts)}  # so that a Graphviz of the system's cannot help
        run(folder, scripts / "python", "-c", PROGRAM, **alone)
        for kind, command in COMMANDS.items():
            words = [command, "net.py:build", "--input", "1,3,8,8", "-o", f"command.{kind}"]
            run(folder, scripts / "torchloupe", *words, **alone)
            for file in (f"api.{kind}", f"command.{kind}"):
                content = (folder / file).read_bytes()
                if missing := [part for part in CONTENTS[kind] if part not in content]:
                    sys.exit(f"From {requirement}, {file} lacks {missing}.")
    print(f"{requirement} gives a summary, pictures and a report.", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        check(build_wheel(Path(name)))
    check(f"git+{ROOT.as_uri()}")
