import pytest
import torch

import torchloupe as loupe


def only_finding(call):
    with pytest.raises((RuntimeError, IndexError)), loupe.watch() as recording:
        call()
    (finding,) = recording.diagnose()
    return finding


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.tensor(1.0).select(0, 0),
        lambda: torch.tensor(1.0).gather(0, torch.tensor(3)),
        lambda: torch.tensor(1.0).index_select(0, torch.tensor([3])),
    ],
)
def test_indexing_a_scalar_is_described(call):
    assert "raised" in only_finding(call).message


@pytest.mark.parametrize(
    "call",
    [
        lambda mask, x: torch.where(mask, 1.0, 0.0),
        lambda mask, x: torch.where(mask, x, 0.0),
        lambda mask, x: torch.where(mask, x, x),
        lambda mask, x: torch.where(input=x, condition=mask, other=0.0),
        lambda mask, x: x.where(mask.long(), x),
        lambda mask, x: x.masked_fill(mask, 0.0),
    ],
)
def test_a_mask_that_is_not_bool_is_the_tensor_blamed(call):
    finding = only_finding(lambda: call(torch.ones(3, 1), torch.ones(3, 4)))
    assert "expects a bool mask" in finding.message
    assert "(3, 1) comes from" in finding.message
