"""Mini-batches of sampled neighbourhoods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gatlab._arguments import as_count
from gatlab.data._random import choose, seeded
from gatlab.graph import CscGraph
from gatlab.graph.csc import topology_of

_CALLER = "NeighborSampler"


@dataclass(frozen=True, eq=False, repr=False)
class Batch:
    """What a model needs to compute its output for some nodes.

    Attributes:
        blocks: One bipartite graph per layer, the input layer's first. A block's first
            ``num_dst_nodes`` sources are its destinations, and those are the next block's sources.
        input_nodes: The ids, in the whole graph, of the first block's sources. Source ``i`` of
            any block is ``input_nodes[i]``.
        output_nodes: The ids of the last block's destinations.
        edge_ids: For each block, the ids of its edges in the whole graph.
    """

    blocks: list[CscGraph]
    input_nodes: Tensor
    output_nodes: Tensor
    edge_ids: list[Tensor]

    def to(self, device: torch.device | str | int) -> Batch:
        """Returns a copy on a device."""
        return Batch(
            [block.to(device) for block in self.blocks],
            self.input_nodes.to(device),
            self.output_nodes.to(device),
            [ids.to(device) for ids in self.edge_ids],
        )

    def __repr__(self) -> str:
        nodes = [len(self.input_nodes), *(block.num_dst_nodes for block in self.blocks)]
        edges = [block.num_edges for block in self.blocks]
        return f"Batch(nodes={' -> '.join(map(str, nodes))}, edges={edges})"


class NeighborSampler:
    """Yields a :class:`Batch` for each group of nodes, with a sample of their neighbourhoods.

    Each layer draws a node's incoming edges uniformly and without replacement. A batch costs time
    in proportion to its own size, however large the graph and its hubs are. It is made on the
    graph's device.

    Each pass over the sampler is one epoch, with a new order and new draws.

    Args:
        graph: A graph with as many sources as destinations.
        fanouts: The most edges to keep per node in each layer, **the input layer first**, like
            the blocks. -1 keeps all.
        nodes: The nodes to compute outputs for, as distinct ids or a bool mask. By default all.
        batch_size: The number of output nodes per batch and process. The last batch may be smaller.
        shuffle: Whether to visit the nodes in random order.
        seed: The same seed gives the same sequence of epochs. Give every process the same one.
        rank: Which process this is, from 0 to ``world_size - 1``.
        world_size: The number of processes that share the nodes. All get the same number of
            batches: one whose last batch would be empty repeats a node instead.

    Attributes:
        epoch: The number of the next pass, from 0. Set it to resume training or to repeat a pass.

    Example:
        >>> from gatlab import data
        >>> task = data.attention_task()
        >>> sampler = data.NeighborSampler(task.graph, [5, 3], task.train_mask, batch_size=64)
        >>> batch = next(iter(sampler))
        >>> x = task.features[batch.input_nodes]
        >>> for block in batch.blocks:
        ...     x = gatlab.mha_gat_v2(block, x, torch.ones(5))
        >>> len(sampler), x.shape, batch.blocks[-1].num_edges
        (10, torch.Size([64, 5]), 192)
    """

    def __init__(
        self,
        graph: CscGraph,
        fanouts: Sequence[int],
        nodes: Tensor | Sequence[int] | None = None,
        batch_size: int = 1024,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if not isinstance(graph, CscGraph):
            raise TypeError(
                f"{_CALLER}: graph must be a gatlab.CscGraph, got {type(graph).__name__}. "
                "Pass a data set's .graph, or build one with CscGraph.from_edge_index."
            )
        if graph.num_src_nodes != graph.num_dst_nodes:
            raise ValueError(
                f"{_CALLER}: the graph must have as many sources as destinations, got "
                f"{graph.num_src_nodes} and {graph.num_dst_nodes}. Number both sides in one range."
            )
        if isinstance(fanouts, int) or not len(fanouts):
            raise ValueError(
                f"{_CALLER}: fanouts must list one number per layer, such as [10, 10], "
                f"got {fanouts!r}"
            )
        self._graph = graph
        self._fanouts = [as_count(_CALLER, "a fanout", fanout, -1) for fanout in fanouts]
        self._nodes = _as_nodes(nodes, graph.num_dst_nodes)
        self._batch_size = as_count(_CALLER, "batch_size", batch_size, 1)
        self._shuffle = shuffle
        self._seed = as_count(_CALLER, "seed", seed)
        self._rank = as_count(_CALLER, "rank", rank)
        self._world_size = as_count(_CALLER, "world_size", world_size, 1)
        if rank >= world_size:
            raise ValueError(f"{_CALLER}: rank must be below world_size={world_size}, got {rank}")
        self.epoch = 0

    @property
    def graph(self) -> CscGraph:
        """The graph that it samples from."""
        return self._graph

    def __len__(self) -> int:
        return -(-len(self._nodes) // (self._batch_size * self._world_size))

    def __iter__(self) -> Iterator[Batch]:
        self.epoch += 1
        return self._batches(self.epoch - 1)

    def _batches(self, epoch: int) -> Iterator[Batch]:
        nodes, device = self._nodes, self._graph.device
        if self._shuffle:  # on the CPU, so that every process finds the same order
            nodes = nodes[torch.randperm(len(nodes), generator=seeded(_CALLER, self._seed, epoch))]
        generator = seeded(_CALLER, self._seed, epoch, self._rank, device=device)
        step = self._batch_size * self._world_size
        for start in range(0, len(nodes), step):
            mine = nodes[start : start + step][self._rank :: self._world_size]
            if not len(mine):  # the other processes would wait for this one's gradients
                mine = nodes[[self._rank % len(nodes)]]
            yield self._sample(mine.to(device, copy=True), generator)

    def _sample(self, output_nodes: Tensor, generator: torch.Generator) -> Batch:
        # The public arrays are copies, which would double the memory that a large graph takes.
        offsets, indices, csc_to_coo = topology_of(self._graph).fields()[:3]
        blocks, edge_ids, nodes = [], [], output_nodes
        for fanout in reversed(self._fanouts):
            block_offsets, positions = _draw_edges(offsets, nodes, fanout, generator)
            nodes, sources = _renumber(nodes, indices[positions].long())
            blocks.append(CscGraph(block_offsets, sources, len(nodes)))
            edge_ids.append(positions if csc_to_coo is None else csc_to_coo[positions].long())
        return Batch(blocks[::-1], nodes, output_nodes, edge_ids[::-1])


def _draw_edges(
    offsets: Tensor, nodes: Tensor, fanout: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """A block's offsets, and the CSC positions of its edges in the whole graph."""
    starts = offsets[nodes].long()
    degrees = offsets[nodes + 1] - starts
    kept = degrees if fanout < 0 else degrees.clamp(max=fanout)
    block_offsets = torch.cat([kept.new_zeros(1), kept.cumsum(0)])
    positions = (starts - block_offsets[:-1]).repeat_interleave(kept)
    positions += torch.arange(len(positions), device=nodes.device)
    cut = (kept < degrees).nonzero()[:, 0]
    if len(cut):
        slots = block_offsets[cut, None] + torch.arange(fanout, device=nodes.device)
        positions[slots] = starts[cut, None] + choose(degrees[cut], fanout, generator)
    return block_offsets, positions


def _renumber(destinations: Tensor, sources: Tensor) -> tuple[Tensor, Tensor]:
    """The block's nodes, destinations first, and where each source is among them."""
    distinct, inverse = torch.cat([destinations, sources]).unique(return_inverse=True)
    known, found = inverse.split([len(destinations), len(sources)])
    new = torch.ones_like(distinct, dtype=torch.bool)
    new[known] = False
    place = new.cumsum(0) + (len(destinations) - 1)
    place[known] = torch.arange(len(destinations), device=place.device)
    return torch.cat([destinations, distinct[new]]), place[found]


def _as_nodes(given: Any, count: int) -> Tensor:
    if given is None:
        return torch.arange(count)
    nodes = torch.as_tensor(given).cpu()
    if nodes.ndim != 1 or (len(nodes) and (nodes.is_floating_point() or nodes.is_complex())):
        raise ValueError(
            f"{_CALLER}: nodes must be a vector of ids or a bool mask, "
            f"got {nodes.dtype} of shape {list(nodes.shape)}"
        )
    if nodes.dtype == torch.bool:
        if len(nodes) != count:
            raise ValueError(f"{_CALLER}: the mask has {len(nodes)} entries for {count} nodes")
        return nodes.nonzero()[:, 0]
    nodes = nodes.to(torch.int64, copy=True)
    outside = nodes[(nodes < 0) | (nodes >= count)]
    if len(outside):
        raise ValueError(f"{_CALLER}: there is no node {outside[0]} in a graph of {count} nodes")
    distinct, copies = nodes.unique(return_counts=True)
    if len(distinct) < len(nodes):
        raise ValueError(
            f"{_CALLER}: nodes lists {distinct[copies > 1][0]} more than once. "
            "Pass distinct ids, or a mask of dtype torch.bool."
        )
    return nodes
