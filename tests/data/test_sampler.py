import math

import pytest
import scipy.stats
import torch

import gatlab
from gatlab import data

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
GRAPH = data.power_law(200, 700, exponent=2)  # with hubs, duplicates and nodes without edges


def epoch(sampler):
    return [(b.output_nodes.tolist(), b.edge_ids[0].tolist()) for b in sampler]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("fanout", [-1, 10**9])
def test_full_fanouts_give_the_full_graph_result(device, fanout):
    graph = GRAPH.to(device)
    x, edge_features = torch.randn(200, 4, device=device), torch.randn(700, 4, device=device)
    weights = torch.randn(2, 4, device=device, requires_grad=True)

    def model(graphs, x, edge_ids):
        for block, ids, w in zip(graphs, edge_ids, weights, strict=True):
            x = gatlab.mha_gat_v2(block, x, w, edge_features=edge_features[ids], num_heads=2)
        return x

    expected = model([graph] * 2, x, [slice(None)] * 2)
    result = torch.zeros_like(x)
    for batch in data.NeighborSampler(graph, [fanout] * 2, batch_size=32):
        result[batch.output_nodes] = model(batch.blocks, x[batch.input_nodes], batch.edge_ids)
    torch.testing.assert_close(result, expected)
    gradients = [torch.autograd.grad(y.square().mean(), weights) for y in (result, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("graph", [GRAPH, data.attention_task(100).graph, data.star(0)])
@pytest.mark.parametrize("fanouts", [[2, 5, 1], [0, 3]])
def test_blocks_are_chained_parts_of_the_graph(device, graph, fanouts):
    edges, degrees = graph.to_edge_index(), graph.offsets.diff()
    for batch in data.NeighborSampler(graph.to(device), fanouts, batch_size=40):
        batch = batch.to("cpu")
        nodes = batch.input_nodes
        assert len(nodes.unique()) == len(nodes)
        for block, ids, fanout in zip(batch.blocks, batch.edge_ids, fanouts, strict=True):
            assert block.num_src_nodes == len(nodes) and len(ids.unique()) == len(ids)
            assert torch.equal(nodes[block.to_edge_index()], edges[:, ids])
            nodes = nodes[: block.num_dst_nodes]
            assert torch.equal(block.offsets.diff(), degrees[nodes].clamp(max=fanout))
        assert torch.equal(nodes, batch.output_nodes)


@pytest.mark.parametrize(("degree", "fanout"), [(4, 3), (8, 3), (9, 3), (20, 2), (300, 1)])
def test_every_subset_of_edges_is_equally_likely(degree, fanout):
    count = 10_000
    graph = gatlab.CscGraph(
        torch.arange(count + 1) * degree, torch.zeros(count * degree).int(), count
    )
    (batch,) = data.NeighborSampler(graph, [fanout], batch_size=count)
    subsets = (batch.edge_ids[0] % degree).view(count, fanout).sort().values
    frequencies = subsets.unique(dim=0, return_counts=True)[1]
    assert len(frequencies) == math.comb(degree, fanout)
    assert scipy.stats.chisquare(frequencies).pvalue > 1e-3


def test_a_hub_costs_no_more_than_its_sample():
    sampler = data.NeighborSampler(data.star(200_000), [5, 5], [0])
    with torch.profiler.profile(profile_memory=True) as profile:
        (batch,) = sampler
    assert repr(batch).endswith("-> 6 -> 1, edges=[5, 5])")
    assert 0 < max(event.cpu_memory_usage for event in profile.events()) < 10_000


def test_epochs_differ_and_repeat():
    state = torch.get_rng_state()
    sampler, twin, other = (data.NeighborSampler(GRAPH, [2], None, 64, seed=s) for s in (0, 0, 1))
    first, second = epoch(sampler), epoch(sampler)
    assert first[0][0] != second[0][0] and epoch(other) not in (first, second)
    twin.epoch = 1
    assert epoch(twin) == second
    assert torch.equal(torch.get_rng_state(), state)


def test_without_shuffling_only_the_draws_change():
    sampler = data.NeighborSampler(data.attention_task(20).graph, [2], [9, 3, 5], 2, shuffle=False)
    first, second = epoch(sampler), epoch(sampler)
    assert [nodes for nodes, _ in first] == [nodes for nodes, _ in second] == [[9, 3], [5]]
    assert first != second


@pytest.mark.parametrize(("count", "repeats"), [(0, 0), (1, 2), (12, 0), (13, 2), (16, 0)])
def test_ranks_share_the_nodes_in_equal_numbers_of_batches(count, repeats):
    mask = torch.arange(200) < count
    samplers = [data.NeighborSampler(GRAPH, [2], mask, 4, rank=r, world_size=3) for r in range(3)]
    shares = [[nodes for nodes, _ in epoch(sampler)] for sampler in samplers]
    assert {*map(len, shares), *map(len, samplers)} == {math.ceil(count / 12)}
    assert all(1 <= len(nodes) <= 4 for share in shares for nodes in share)
    seen = [node for share in shares for nodes in share for node in nodes]
    assert set(seen) == set(range(count)) and len(seen) == count + repeats


def test_ranks_together_take_the_batches_of_one_process():
    ranks = [epoch(data.NeighborSampler(GRAPH, [2], None, 8, rank=r, world_size=2)) for r in (0, 1)]
    single = epoch(data.NeighborSampler(GRAPH, [2], None, 16))
    for (a, _), (b, _), (both, _) in zip(*ranks, single, strict=True):
        assert sorted(a + b) == sorted(both)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"graph": GRAPH.to_edge_index()}, "must be a gatlab.CscGraph"),
        ({"graph": gatlab.CscGraph.from_edge_index([[1], [0]], (2, 1))}, "as many sources"),
        ({"fanouts": 5}, "one number per layer"),
        ({"fanouts": [-2]}, "-1 or more"),
        ({"nodes": [200]}, "no node 200"),
        ({"nodes": [0, 1, 1]}, "lists 1 more than once"),
        ({"nodes": [0.5]}, "vector of ids"),
        ({"nodes": [True]}, "1 entries for 200 nodes"),
        ({"batch_size": 0}, "batch_size must be 1 or more"),
        ({"rank": 2, "world_size": 2}, "rank must be below"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        data.NeighborSampler(**{"graph": GRAPH, "fanouts": [2], **arguments})
