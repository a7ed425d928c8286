"""The reader and the interpreter, against the real runtime's outputs and against damaged files."""

import random
import struct
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch

import torchloupe as loupe
from torchloupe.thnets.format import HEADER
from torchloupe.thnets.interpreter.network import load_as_module

GOLDEN = Path(__file__).parent / "golden"
NAMES = "add_raw aliasing batch_softmax classifier pooling recipes slice_rank3 transposed_conv"


def function(name, body=b"\1", identifier=0):
    return struct.pack("<Bi", 2, identifier) + name + b"\0" + body + b"\0"


def load(tmp_path, content):
    (tmp_path / "a.net").write_bytes(content)
    return load_as_module(tmp_path / "a.net")


@pytest.mark.parametrize("name", NAMES.split())
def test_golden_files_give_the_runtimes_output_and_can_be_recorded(name):
    data, network = np.load(GOLDEN / f"{name}.npz"), load_as_module(GOLDEN / f"{name}.net")
    x = torch.tensor(data["input"])
    found = network(x).detach().flatten()
    np.testing.assert_allclose(found, data["output"], rtol=1e-4, atol=1e-4, equal_nan=True)
    assert np.array_equal(x, data["input"])
    assert len(loupe.record(network, x).ops) > 5


def test_every_truncation_names_an_offset(tmp_path):
    whole = (GOLDEN / "transposed_conv.net").read_bytes()
    for length in range(len(whole)):
        with pytest.raises(loupe.LoupeError, match=r"offset \d+, it is truncated"):
            load(tmp_path, whole[:length])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"\1", "offset 24, the first record"),
        (function(b"Sigmoid"), "offset 24, .* no function 'Sigmoid'"),
        (function(b"Dropout", b""), "no operand"),
        (function(b"Dropout", b"\x09"), "offset 37, .* tag 9"),
        (function(b"Dropout", identifier=10_000), "id 10000"),
        (function(b"Dropout", b"\7\5\0\0\0"), "no function has"),
        (function(b"Dropout", b"\7\0\0\0\0"), "not been evaluated"),
        (function(b"x" * 99), "longer than 98"),
        (function(b"ConvNd"), "no weight"),
    ],
)
def test_what_would_crash_the_runtime_is_an_error(tmp_path, body, message):
    with pytest.raises(loupe.LoupeError, match=message):
        load(tmp_path, HEADER + body)


def test_a_bad_length_allocates_nothing(tmp_path):
    tensor = b"\3\0" + struct.pack("<iiiq", 2, 2**15, 2**15, 2**30)
    tracemalloc.start()
    with pytest.raises(loupe.LoupeError, match="needs 4,294,967,296 bytes"):
        load(tmp_path, HEADER + function(b"Linear", tensor))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_deep_nesting_is_read_without_recursion(tmp_path):
    network = load(tmp_path, HEADER + b"\2\0\0\0\0Dropout\0" * 3000 + b"\1" + b"\0" * 3000)
    assert network(torch.ones(3)).tolist() == [1, 1, 1]


def test_damaged_files_load_or_are_refused(tmp_path):
    rng, files = random.Random(0), [path.read_bytes() for path in sorted(GOLDEN.glob("*.net"))]
    refusals = []
    for _ in range(800):
        content = bytearray(rng.choice(files))
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(content))
            content[start : start + rng.choice([0, 1, 1, 4])] = rng.randbytes(rng.choice([1, 1, 4]))
        try:
            load(tmp_path, content)
        except loupe.LoupeError as error:
            refusals.append(str(error))
    assert 100 < len(refusals) < 800
    assert all("byte offset" in text for text in refusals)
