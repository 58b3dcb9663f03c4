import pytest
import torch
from torch.testing import assert_close

from gatlab import nn


def test_attention_of_every_layer_without_editing_the_model(conv, target):
    v2, device = conv is nn.GATv2Conv, target.device
    model = nn.GATModel(5, 3, heads=2, v2=v2, edge_dim=2, backend=target.backend).to(device).eval()
    x, e = torch.randn(9, 5, device=device), torch.randn(30, 2, device=device)
    edges = torch.randint(9, (2, 30), device=device)
    with nn.capture_attention(model) as captured:
        out = model(x, edges, e)
    assert_close(out, model(x, edges, e))
    assert [layer.name for layer in captured] == ["layers.0", "layers.1"]
    for layer, seen in zip(model.layers, captured, strict=True):
        out, (used, alpha) = layer(x, edges, e, return_attention_weights=True)
        assert torch.equal(seen.edge_index, used)
        assert_close(seen.attention, alpha.T, atol=1e-5, rtol=0)
        assert_close(seen.logits[:, used[1] == 4].softmax(1), seen.attention[:, used[1] == 4])
        assert not seen.attention.requires_grad
        x = torch.nn.functional.elu(out)


def test_rows_sum_to_one_under_dropout(conv):
    layer, x, edges = conv(5, 3, heads=2, dropout=0.5), torch.randn(9, 5), torch.randint(9, (2, 60))
    torch.manual_seed(1)
    with nn.capture_attention(layer) as captured:
        _, (used, alpha) = layer(x, edges, return_attention_weights=True)
    attention = captured[0].attention
    assert_close(torch.zeros(2, 9).index_add(1, used[1], attention), torch.ones(2, 9))
    assert (alpha == 0).any()
    assert_close(alpha.T, 2 * attention * (alpha.T > 0))
    torch.manual_seed(1)  # looking draws no random numbers
    assert torch.equal(layer(x, edges, return_attention_weights=True)[1][1], alpha)


def test_nested_captures_and_errors_leave_nothing_behind(conv):
    layer, inputs = conv(2, 2), (torch.ones(2, 2), torch.tensor([[0], [1]]))
    with pytest.raises(KeyError), nn.capture_attention(layer) as outer:
        with nn.capture_attention(layer) as inner:
            layer(*inputs)
        layer(*inputs)
        raise KeyError
    layer(*inputs)
    assert (len(outer), len(inner)) == (2, 1)


def test_a_model_without_attention_is_refused():
    with (
        pytest.raises(ValueError, match="import them from"),
        nn.capture_attention(nn.MeanModel(2, 2)),
    ):
        pass
