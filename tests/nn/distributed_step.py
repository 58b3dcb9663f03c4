"""One step under torchrun. Each process saves its nodes, weights and gradients."""

import sys

import torch
import torch.distributed as dist

from gatlab import data, nn

dist.init_process_group("gloo")
rank, task = dist.get_rank(), data.attention_task()
torch.manual_seed(rank)
model = nn.GATModel(5, 4, v2=True, dropout=0.0)
wrapped = torch.nn.parallel.DistributedDataParallel(model)
batch = next(iter(data.NeighborSampler(task.graph, [-1, -1], None, 20, rank=rank, world_size=2)))
logits = wrapped(task.features[batch.input_nodes], batch.blocks)
torch.nn.functional.cross_entropy(logits, task.labels[batch.output_nodes]).backward()
gradients = [parameter.grad for parameter in model.parameters()]
state = {"nodes": batch.output_nodes, "weights": model.state_dict(), "gradients": gradients}
torch.save(state, f"{sys.argv[1]}/{rank}.pt")
dist.destroy_process_group()
