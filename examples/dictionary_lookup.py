"""GATv2 learns to look values up, and GAT cannot: python examples/dictionary_lookup.py"""

import time

import torch
import torch.nn.functional as F

from gatlab import data, nn

K, WIDTH, STEPS = 10, 64, 200


class Lookup(torch.nn.Module):
    """One layer with one head. A query's attribute reaches the output through attention alone.

    Unless there is a residual: then a ReLU can combine it with whatever the layer has gathered.
    """

    def __init__(self, conv: type[nn.GATConv | nn.GATv2Conv], residual: bool) -> None:
        super().__init__()
        self.attributes = torch.nn.Parameter(0.3 * torch.randn(K, WIDTH))
        self.values = torch.nn.Parameter(0.3 * torch.randn(K, WIDTH))
        self.layer = conv(WIDTH, WIDTH, add_self_loops=False, residual=residual)
        self.activation = torch.nn.ReLU() if residual else torch.nn.Identity()
        self.classifier = torch.nn.Linear(WIDTH, K)

    def forward(self, batch: data.DictionaryLookup) -> torch.Tensor:
        keys = self.attributes[batch.key_attributes] + self.values[batch.key_values]
        queries = self.attributes[batch.query_attributes]
        return self.classifier(self.activation(self.layer((keys, queries), batch.graph)))


def train(conv: type[nn.GATConv | nn.GATv2Conv], seed: int, residual: bool = False) -> float:
    """Returns the accuracy on 200 graphs that training did not see."""
    generator = torch.manual_seed(seed)
    model = Lookup(conv, residual)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, STEPS)
    for _ in range(STEPS):
        batch = data.dictionary_lookup(16, K, generator)
        optimizer.zero_grad()
        F.cross_entropy(model(batch), batch.labels).backward()
        optimizer.step()
        schedule.step()
    held_out = data.dictionary_lookup(200, K, generator)
    return (model(held_out).argmax(1) == held_out.labels).double().mean().item()


if __name__ == "__main__":
    for conv, residual in [(nn.GATv2Conv, False), (nn.GATConv, False), (nn.GATConv, True)]:
        results, seconds = [], []
        for seed in range(10):
            start = time.perf_counter()
            results.append(train(conv, seed, residual))
            seconds.append(time.perf_counter() - start)
        name = conv.__name__ + " with a residual" * residual
        print(f"{name}: {min(results):.1%} to {max(results):.1%}, {max(seconds):.1f} s at most")
