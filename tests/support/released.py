"""Descriptions of gatlab's interface and objects, to compare one release with another."""

import argparse
import dataclasses
import inspect
import re
import types

import torch
import torch_geometric.nn as pyg

import gatlab
from gatlab import nn
from gatlab.cli import _parser
from support.public import PUBLIC

MODELS = {
    "GATConv": lambda: nn.GATConv(5, 4, heads=2, edge_dim=3, residual=True, deterministic=True),
    "GATConv, two projections": lambda: nn.GATConv((5, 5), 4, heads=2, concat=False),
    "GATv2Conv": lambda: nn.GATv2Conv(-1, 4, heads=2, edge_dim=3, fill_value=0.5, backend="cpu"),
    "GATv2Conv, shared": lambda: nn.GATv2Conv(5, 4, share_weights=True, add_self_loops=False),
    "MeanConv": lambda: nn.MeanConv(5, 4),
    "GATModel": lambda: nn.GATModel(5, 3, heads=2),
    "GATModel, v2": lambda: nn.GATModel(5, 3, heads=2, v2=True),
    "MeanModel": lambda: nn.MeanModel(5, 3),
    "TransformerConv": lambda: nn.TransformerConv(5, 4, heads=2, beta=True, edge_dim=3),
    "accelerated": lambda: nn.accelerate(pyg.models.GAT(5, 4, 2, heads=2)),
}


def results_of(name, model, inputs):
    """The output, and the gradient of each parameter."""
    edge_attr = [inputs["edge_attr"]] if name in ("GATConv", "GATv2Conv", "TransformerConv") else []
    output = model(inputs["x"], inputs["edge_index"], *edge_attr)
    output.square().sum().backward()
    return {"output": output.detach()} | {n: p.grad for n, p in model.named_parameters()}


def contents_of(thing):
    """A graph or data set as plain lists."""
    if isinstance(thing, gatlab.CscGraph):
        names = ["offsets", "indices", "map_csc_to_coo", "csc_rev_offsets", "map_rev_to_coo"]
        return {name: contents_of(getattr(thing, name)) for name in [*names, "num_src_nodes"]}
    if dataclasses.is_dataclass(thing):
        return {f.name: contents_of(getattr(thing, f.name)) for f in dataclasses.fields(thing)}
    return [str(thing.dtype), thing.to_dense().tolist()] if torch.is_tensor(thing) else thing


def parameters_of(thing):
    """Each as "name kind default", or None for what cannot be called."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return None
    described = (
        f"{p.name} {p.kind.name} {'required' if p.default is p.empty else repr(p.default)}"
        for p in inspect.signature(thing).parameters.values()
    )
    return [re.sub(" at 0x[0-9a-f]+", "", text) for text in described]


def documented_members(owner):
    """As the API pages show them: those with a docstring, and the fields of a record."""
    kinds = (types.FunctionType, property, classmethod, staticmethod)
    own = [name for name, it in vars(owner).items() if isinstance(it, kinds) and it.__doc__]
    attributes = (inspect.getdoc(owner) or "").partition("Attributes:\n")[2].partition("\n\n")[0]
    listed = re.findall(r"^    (\w+):", attributes, re.MULTILINE)
    names = [*own, *listed, *getattr(owner, "_fields", ())]
    of_pyg = ("propagate", "edge_updater")  # it generates these when a first layer is built
    return [name for name in names if not name.startswith("_") and name not in of_pyg]


def python_interface():
    """Every name that the docs show."""
    found = {}
    for name, thing in PUBLIC.items():
        found[name] = parameters_of(thing)
        for member in documented_members(thing) if inspect.isclass(thing) else ():
            found[f"{name}.{member}"] = parameters_of(getattr(thing, member, None))
    return found


def command_interface(parser=None, command="gatlab"):
    """Every flag and positional argument, with its default and its choices."""
    found = {}
    for action in (parser or _parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                found |= command_interface(below, f"{command} {name}")
            continue
        default = list(action.default) if isinstance(action.default, tuple) else action.default
        for flag in action.option_strings or [f"<{action.dest}>"]:
            found[f"{command} {flag}"] = {
                "takes": str(action.nargs),
                "default": str(default),
                "required": action.required,
                "choices": action.choices and [str(choice) for choice in action.choices],
            }
    return found
