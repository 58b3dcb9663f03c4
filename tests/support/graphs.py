"""What a conversion must give, worked out with Python's lists."""

import torch


def random_edges(num_src, num_dst, num_edges, device="cpu"):
    ends = [torch.randint(max(count, 1), (num_edges,)) for count in (num_src, num_dst)]
    return torch.stack(ends).to(device)


def assert_is_converted(topology, edge_index, num_src, num_dst, loops, eager):
    given, num_loops = edge_index.T.tolist(), min(num_src, num_dst) if loops else 0
    listed = list(enumerate(given + [[node, node] for node in range(num_loops)]))
    old_loops = [pair for pair in given if loops and pair[0] == pair[1]]
    kept = [(old, (s, d)) for old, (s, d) in listed if not loops or s != d or old >= len(given)]
    old_ids, edges = [old for old, _ in kept], [edge for _, edge in kept]
    count, padding = len(edges), [] if eager else old_loops

    assert topology.padded == (loops and not eager) and (topology.derived is not None) == eager
    assert topology.edge_index().T.tolist() == [list(edge) for edge in edges] + padding
    if topology.old_ids is None:
        assert old_ids == list(range(count)) and not topology.padded
    else:
        assert topology.old_ids.tolist() == old_ids + [len(given)] * len(padding)

    ids = sorted(range(count), key=lambda e: edges[e][1])
    positions = sorted(range(count), key=lambda p: edges[ids[p]][0])
    behind, by_source = list(range(count, count + len(padding))), topology.by_source()
    assert topology.ids_by_destination().tolist() == ids + behind
    assert by_source.positions.tolist() == positions + behind
    by_id = topology.ids_by_source(by_source.positions)
    assert by_id.tolist() == [ids[p] for p in positions] + behind
    assert by_source.destinations[:count].tolist() == [edges[ids[p]][1] for p in positions]
    for side, offsets, nodes in [(0, by_source.offsets, num_src), (1, topology.offsets, num_dst)]:
        degrees = torch.tensor([edge[side] for edge in edges], dtype=int).bincount(minlength=nodes)
        assert offsets.tolist() == [0, *degrees.cumsum(0).tolist()]
        if eager:
            largest = (topology.derived.max_out_degree, topology.derived.max_in_degree)[side]
            assert largest == max(degrees.tolist(), default=0) or (largest, side) == (None, 0)
