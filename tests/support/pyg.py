"""Small models and graphs, to try a tool on our layers and on PyTorch Geometric's."""

import torch
from torch_geometric.data import Data, HeteroData


class Net(torch.nn.Module):
    def __init__(self, kind, in_channels=4, **options):
        super().__init__()
        hidden = 6 if in_channels == 4 else in_channels
        self.first = kind(in_channels, 3, heads=2, **options)
        self.second = kind(hidden, 3, **options)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).tanh(), edge_index)


def twins(build, conv):
    """What `build` makes of our class, and of its parent. One seed gives both the same weights."""
    models = []
    for kind in (conv, conv._parent):
        torch.manual_seed(3)
        models.append(build(kind))
    return models


def small_graph(nodes=8):
    """Features and edges, with a ring, a duplicate and a self-loop among them."""
    ring = torch.stack([torch.arange(nodes), torch.arange(nodes).roll(1)])
    extra = torch.tensor([[2, 0, 0], [2, 2, 2]])
    return torch.randn(nodes, 4), torch.cat([extra, ring, torch.randint(nodes, (2, nodes))], 1)


def shop():
    store = HeteroData()
    store["user"].x, store["item"].x = torch.randn(4, 3), torch.randn(3, 5)
    buys = torch.tensor([[0, 1, 2, 3, 3], [0, 0, 1, 1, 2]])
    store["user", "buys", "item"].edge_index = buys
    store["item", "sold_to", "user"].edge_index = buys.flip(0)
    store["user", "knows", "user"].edge_index = torch.randint(4, (2, 7))
    return store


def molecules(count):
    """Graphs with MUTAG's attributes. The class tells whether a graph has an atom of kind 0."""
    graphs = []
    for size in torch.randint(4, 12, (count,)).tolist():
        atoms, bonds = torch.randint(7, (size,)), torch.randint(size, (2, 2 * size + 1))
        features = torch.eye(4)[torch.randint(4, (2 * size + 1,))]
        graphs.append(Data(torch.eye(7)[atoms], bonds, features, (atoms == 0).any().long()[None]))
    return graphs
