"""A layer's output depends on the attention that it returns, as PyTorch Geometric's does."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.utils import to_torch_csr_tensor

from support.pyg import small_graph, twins


def gradients(layer, x, graph, edge_attr):
    out, (_, alpha) = layer(x.requires_grad_(), graph, edge_attr, return_attention_weights=True)
    leaves = [alpha, x, *layer.parameters()]
    return out, alpha, torch.autograd.grad(out.sin().sum(), leaves, materialize_grads=True)


@pytest.mark.parametrize("concat", [True, False])
@pytest.mark.parametrize("edge_dim", [None, 3])
def test_the_gradient_with_respect_to_it_is_pygs(any_conv, target, concat, edge_dim):
    x, edges = (part.to(target.device) for part in small_graph())
    features = edge_dim and torch.randn(edges.shape[1], edge_dim, device=target.device)
    layers = twins(
        lambda kind: kind(4, 8, 2, concat, edge_dim=edge_dim).to(target.device), any_conv
    )
    layers[0].backend = target.backend
    ours, theirs = (gradients(layer, x, edges, features) for layer in layers)
    assert theirs[2][0].any()
    assert_close(ours, theirs, rtol=1e-4, atol=1e-4)


def test_an_adjacency_lists_its_edges_in_another_order(conv):
    x, edges = small_graph()
    adjacency = to_torch_csr_tensor(edges.flip(0), size=8)
    layers = twins(lambda kind: kind(4, 3, 2), conv)
    assert_close(*(gradients(layer, x, adjacency, None) for layer in layers), rtol=1e-4, atol=1e-4)


def test_asking_for_it_does_not_change_which_edges_are_dropped(any_conv, target):
    x, edges = (part.to(target.device) for part in small_graph())
    layer, found = any_conv(4, 3, 2, dropout=0.5, backend=target.backend).to(target.device), []
    for asked in (True, None):
        torch.manual_seed(4)
        result = layer(x.requires_grad_(), edges, return_attention_weights=asked)
        out = result[0] if asked else result
        found.append((out, torch.autograd.grad(out.sin().sum(), x)))
    assert_close(*found, rtol=1e-4, atol=1e-5)
