import dataclasses

import pytest
from click.testing import CliRunner

from torchloupe.cli import cli
from torchloupe.trace import Collective, Source, Trace
from torchloupe.trace.file import write_trace


def call(number, name="all_reduce", line=1, **changes):
    usual = Collective(
        name, "world", (0, 1, 2), number, ((4,),), "float32", 16, Source("t.py", line)
    )
    return dataclasses.replace(usual, **changes)


@pytest.fixture
def compare(tmp_path):
    def compare_ranks(*ranks):
        paths = [str(tmp_path / f"{rank}.json") for rank in range(len(ranks))]
        for rank, calls in enumerate(ranks):
            write_trace(Trace("job", rank=rank, world_size=3, collectives=calls), paths[rank])
        result = CliRunner().invoke(cli, ["diff", *paths], catch_exceptions=False)
        assert result.exit_code == ("first disagree" in result.output)
        return result.output

    return compare_ranks


@pytest.mark.parametrize(
    "change", [{"name": "barrier"}, {"nbytes": 8}, {"dtype": "int32"}, {"reduction": "max"}]
)
def test_the_odd_one_of_three_ranks(change, compare):
    usual = [call(0), call(1), call(2)]
    text = compare(usual, usual[:2], [call(0), call(1, line=7, **change), call(2)])
    assert "collective 2 of group world (ranks 0-2)" in text
    assert "rank 2: " in text and "t.py:7" in text and "rank 1: " not in text


def test_a_skipped_call_is_traced_back_to_where_the_lines_differ(compare):
    text = compare([call(0), call(1, line=5), call(2)], [call(0), call(1)])
    assert "rank 1: never called it" in text
    assert "t.py:5 on rank 0 but from t.py:1 on rank 1" in text


def test_what_is_no_disagreement(compare):
    own_group = call(0, group="1", ranks=(0, 2))
    first = [call(3), call(4, "all_to_all"), own_group, call(0, "send", peer=1)]
    second = [call(4, "all_to_all", nbytes=4), call(0, "recv", peer=0), call(0, "send", peer=2)]
    assert "agree" in compare(first, second)


def test_two_ranks_that_both_wait_to_receive(compare):
    text = compare(*([call(0, "recv", peer=1 - r, line=r + 8, finished=False)] for r in (0, 1)))
    assert "recv from rank 1" in text and "t.py:8" in text
    assert "recv from rank 0" in text and "t.py:9" in text
