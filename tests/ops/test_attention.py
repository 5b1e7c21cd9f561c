import pytest
import torch

from plant3d import ops
from plant3d.ops import attention
from plant3d.ops.softmax_attention import softmax_attention


def attention_loop(query, key, value):
    outputs = []
    for queries, keys, values in zip(query, key, value, strict=True):
        shares = torch.stack([(keys @ source).softmax(0) for source in queries])
        outputs.append(torch.stack([column @ values / (column.sum() + 1e-9) for column in shares.T]))
    return torch.stack(outputs)


def inputs(size=13):
    return torch.randn(3, size, 4), torch.randn(3, 4, size).mT, torch.randn(3, size, 14)[..., ::2]


@pytest.mark.parametrize("scores_at_once", [13 * 5, 13 * 13 * 2, 10**6], ids=["rows", "samples", "whole"])
def test_attention_follows_the_definition(agree, monkeypatch, scores_at_once):
    monkeypatch.setattr(attention, "_scores_at_once", lambda device: scores_at_once)
    agree(ops.offset_attention, attention_loop, *inputs())


def test_rows_longer_than_a_kernel_block(agree, device, monkeypatch):
    if attention.use_triton(torch.ones(1, device=device)):
        monkeypatch.setattr("plant3d.ops.attention_triton.ROW_BLOCK", 16)
        monkeypatch.setattr("plant3d.ops.attention_triton.ROWS", 16)
    agree(ops.offset_attention, attention_loop, *(tensor[:1] for tensor in inputs(37)))


def test_shared_query_and_key_with_scores_that_overflow_exp(agree):
    query, _, value = inputs()
    agree(
        lambda query, value: ops.offset_attention(query, query, value),
        lambda query, value: attention_loop(query, query, value),
        query * 4,
        value,
        tolerance=2e-4,
    )


def test_a_point_that_nothing_attends_to_receives_zero(device):
    query = torch.tensor([[[10.0], [10.0]]], device=device)
    key = torch.tensor([[[10.0], [-10.0]]], device=device)
    attended = ops.offset_attention(query, key, torch.tensor([[[1.0], [3.0]]], device=device))
    assert attended.flatten().tolist() == [2, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 5e-3), (torch.bfloat16, 4e-2)])
def test_autocast_gives_half_precision(agree, device, dtype, tolerance):
    def mixed(*tensors):
        with torch.autocast(device, dtype):
            attended = ops.offset_attention(*tensors)
        assert attended.dtype == dtype
        return attended

    agree(mixed, attention_loop, *(tensor.to(dtype).float() for tensor in inputs()), tolerance=tolerance)


def test_no_score_matrix_is_kept_for_the_backward_pass():
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda tensor: saved.append(tensor.numel()), lambda _: None
    ):
        ops.offset_attention(*torch.randn(3, 1, 200, 4, requires_grad=True))
    assert max(saved) == 200 * 4


def test_mismatched_shapes_are_named():
    query, key, value = inputs()
    with pytest.raises(ValueError, match=r"\(3, 5, 7\)"):
        ops.offset_attention(query, key, value[:, :5])


@pytest.mark.parametrize(("tokens", "sharpness"), [(160, 0.2), (256, 30), (50, 1)])
def test_softmax_attention_in_prediction_equals_torchs(tokens, sharpness):
    query, key, value = torch.randn(3, 2, 4, tokens, 32, generator=torch.Generator().manual_seed(0))
    expected = (sharpness * query.double() @ key.double().mT).softmax(dim=-1) @ value.double()
    with torch.inference_mode():
        found = softmax_attention(sharpness * query, key, value)
    torch.testing.assert_close(found.double(), expected, atol=5e-4, rtol=0)
