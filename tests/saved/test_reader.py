import gzip
import json
import pickle
import random

import pytest
import torch
from torch import nn

import torchloupe as loupe
from saved.views import every_view
from torchloupe.trace import file


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model = nn.ModuleDict({"première": nn.Linear(4, 4), "norm": nn.LayerNorm(4)})
    with loupe.watch(model, numerics=True) as recording:
        hidden = model["première"](torch.ones(2, 4)) * 2.0
        model["norm"](hidden)[:, : 2**62 + 1].sum().backward()
    path = tmp_path_factory.mktemp("saved") / "run.json"
    recording.save(path)
    return path.read_text(), every_view(recording)


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (tmp_path / "run.json").write_bytes(content)
        return loupe.load(tmp_path / "run.json")

    return load_bytes


def reindented(text, **options):
    return json.dumps(json.loads(text), indent=2, ensure_ascii=False, **options)


def as_javascript_would(text):
    def number(digits):
        return int(float(digits)) if float(digits).is_integer() else float(digits)

    return json.dumps(json.loads(text, parse_float=number, parse_int=number))


RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: reindented(text).replace("\n", "\r\n").encode(),
    "sorted": lambda text: reindented(text, sort_keys=True).encode(),
    "blank lines": lambda text: f"\n\n {text}\n\n".encode(),
    "numbers as doubles": lambda text: as_javascript_would(text).encode(),
    "numbers with a point": lambda text: json.dumps(json.loads(text, parse_int=float)).encode(),
    "gzipped under a plain name": lambda text: gzip.compress(text.encode("utf-16")),
    "a key from a later release": lambda text: text.replace("{", '{"new":[1],', 1).encode(),
    **{
        encoding: lambda text, encoding=encoding: reindented(text).encode(encoding)
        for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("change", RESAVED)
def test_a_resaved_file_loads_the_same(change, original, load):
    text, views = original
    assert every_view(load(RESAVED[change](text))) == views


@pytest.mark.parametrize("encode", [str.encode, RESAVED["utf-16"], RESAVED["sorted"], "gzip"])
def test_a_cut_anywhere_is_called_truncated(encode, original, load):
    text = original[0].strip()
    content = gzip.compress(text.encode()) if encode == "gzip" else encode(text)
    for length in [*range(12), *range(12, len(content), 37), len(content) - 1]:
        with pytest.raises(loupe.LoupeError, match="truncated"):
            load(content[:length])


@pytest.mark.parametrize(
    "content",
    [
        b"{}",
        b"[1]",
        b"null",
        b'{"ops": [], "version": 1}',
        b"<html>",
        b"a,b\n1,2",
        b"PK\x03\x04",
        pickle.dumps(print),
        b'{"a": 1}\n{"a": 2}\n',
        b'{"a":' + b"[" * 100_000,
        b"\x89PNG\xff",
    ],
    ids=lambda content: repr(content[:12]),
)
def test_foreign_files(content, load):
    with pytest.raises(loupe.LoupeError, match="is not a torchloupe recording"):
        load(content)


def test_a_newer_file_whatever_else_it_holds(load):
    with pytest.raises(loupe.LoupeError, match=r"newer torchloupe.*version 2.*Upgrade"):
        load(b'{"format": "torchloupe-recording", "version": 2}')


def test_what_is_not_a_file(tmp_path):
    for path, words in ((tmp_path, "folder"), (tmp_path / "no.json", "No such"), (3, "name of")):
        with pytest.raises(loupe.LoupeError, match=words):
            loupe.load(path)


def test_limits(load, tmp_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 2**20)
    for content in (gzip.compress(b" " * 2**19) * 100_000)[: 2**20], b" " * (2**20 + 1):
        with pytest.raises(loupe.LoupeError, match=r"too large.*512 MiB"):
            load(content)
    monkeypatch.setattr(file, "MAX_CONTAINERS", 10)
    with pytest.raises(loupe.LoupeError, match="too large"):
        load(b'{"a": [' + b"[]," * 10 + b"[]]}")
    (tmp_path / "kept.json").write_text("old")
    with pytest.raises(loupe.LoupeError, match="fewer steps"):
        loupe.record(torch.neg, torch.ones(1)).save(tmp_path / "kept.json")
    assert (tmp_path / "kept.json").read_text() == "old"


def slots_of(document):
    pending = [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            yield holder, key
            pending += [holder[key]] if isinstance(holder[key], list | dict) else []


def test_fuzzed_values_are_refused_or_can_be_viewed(original, load):
    chance, refused = random.Random(0), 0
    odd = [None, True, -1, 0, 1, 2, 5, 10**30, 1.5, "", "x", "nan", [], [0], [[]], {}, {"every": 0}]
    for _ in range(1500):
        document = json.loads(original[0])
        holder, key = chance.choice(list(slots_of(document)))
        if chance.random() < 0.15:
            del holder[key]
        else:
            holder[key] = chance.choice(odd)
        try:
            recording = load(json.dumps(document).encode())
        except loupe.LoupeError:
            refused += 1
        else:
            every_view(recording)
            str(loupe.diff(recording, recording))
    assert 750 < refused < 1500


def test_fuzzed_bytes_raise_nothing_else(original, load):
    chance, refused = random.Random(0), 0
    for content in [original[0].encode(), gzip.compress(original[0].encode())] * 200:
        changed = bytearray(content)
        changed[chance.randrange(len(changed))] = chance.randrange(256)
        try:
            load(changed)
        except loupe.LoupeError:
            refused += 1
    assert refused > 300


def test_a_slip_near_the_end_is_not_called_a_cut(original, load):
    with pytest.raises(loupe.LoupeError, match=r"damaged: it is not valid JSON at line \d+"):
        load(original[0].strip()[:-1].encode() + b",}")
