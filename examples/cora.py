"""The GAT paper's model on Cora, over several seeds: python examples/cora.py [SEEDS]"""

import statistics
import sys
import time

import torch

from gatlab import data, nn


def train(cora: data.Dataset, seed: int) -> tuple[float, nn.History]:
    torch.manual_seed(seed)
    model = nn.GATModel(-1, cora.num_classes).to(cora.graph.device)
    history = nn.fit(model, cora, max_epochs=10_000)
    return nn.accuracy(model, cora, "test"), history


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cora, results = data.cora(normalize=True, sparse=True).to(device), []
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 10):
        start = time.perf_counter()
        accuracy, history = train(cora, seed)
        results.append(100 * accuracy)
        seconds, epochs = time.perf_counter() - start, len(history.val_loss)
        how = " as a CUDA graph" if history.captured else ""
        print(f"seed {seed}: {accuracy:.1%} after {epochs} epochs{how}, {seconds:.1f} s")
    print(f"test accuracy: {statistics.mean(results):.1f}% +- {statistics.pstdev(results):.1f}")
