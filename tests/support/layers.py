"""A layer's output and every gradient, beside PyTorch Geometric's in fp64."""

import copy

import torch


def layer_problem(kind, backend, device, nodes=9, edges=30, width=3, **settings):
    """The layer and its three inputs."""
    layer = kind(width, **{"out_channels": 4, "heads": 2} | settings, backend=backend).to(device)
    for name, parameter in layer.named_parameters():
        if "bias" in name:
            torch.nn.init.normal_(parameter)
    x = torch.randn(nodes, width, device=device, requires_grad=True)
    edge_attr = torch.randn(edges, layer.edge_dim, device=device) if layer.edge_dim else None
    return layer, x, torch.randint(nodes, (2, edges), device=device), edge_attr


def assert_as_in_fp64(layer, x, edge_index, edge_attr):
    twin, found = copy.deepcopy(layer).double(), []
    twin.backend = "auto"
    twin.register_message_forward_hook(lambda *_: None)  # so PyTorch Geometric's code runs
    for each, dtype in ((layer, torch.float32), (twin, torch.float64)):
        output = each(x.to(dtype), edge_index, None if edge_attr is None else edge_attr.to(dtype))
        tensors = {"x": x, "edge_attr": edge_attr} | dict(each.named_parameters())
        leaves = {name: t for name, t in tensors.items() if t is not None and t.requires_grad}
        gradients = torch.autograd.grad(
            output.sin().sum(), [*leaves.values()], materialize_grads=True
        )
        found.append({"output": output, **dict(zip(leaves, gradients, strict=True))})
    ours, right = found
    sizes = {name: max(float(tensor.detach().norm()), 1) for name, tensor in right.items()}
    # The keys' bias cannot change a softmax. Its gradient is the rounding of terms that cancel, and
    # those are as large as the weight's.
    if "lin_key.bias" in right:
        sizes["lin_key.bias"] = max(sizes["lin_key.weight"] / 100, 1)
    for name, size in sizes.items():
        assert ours[name].shape == right[name].shape, name
        error = float((ours[name] - right[name]).detach().norm())
        assert error <= 1e-4 * size, f"{name}: {error:.1e} of {size:.1e}"
