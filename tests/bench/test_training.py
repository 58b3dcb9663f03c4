"""Timing whole training steps."""

import dataclasses
import json

import pytest
import torch

import gatlab
from gatlab import bench, viz
from gatlab.bench import _race, _training
from gatlab.cli import main

TINY = bench.Training(
    bench.GraphSpec("tiny", 60, 300, part_nodes=6), 5, [(2, 4), (3, 7)], dropout=0.2, edge_dim=3
)


@pytest.fixture(autouse=True)
def _short_turns(monkeypatch):
    monkeypatch.setattr(_race, "_MOST_REPEATS", 2)
    monkeypatch.setattr(bench._instruments, "_COPY_BYTES", 2**16)


def run(*trainings, contenders=("cpu", "pyg")):
    return bench.run(trainings, device="cpu", contenders=contenders, trials=1, progress=False)


def test_all_three_layers_agree_with_pyg_and_have_a_floor():
    state = torch.get_rng_state()
    report = run(*(dataclasses.replace(TINY, op=op) for op in ("gat", "gat_v2", "simple")))
    assert torch.equal(state, torch.get_rng_state())
    for case in report.cases:
        assert list(case.measurements) == ["cpu", "pyg"] and case.measurements["pyg"].error < 1e-5
        assert 0 < case.forward_floor_ms < case.step_floor_ms and case.spmm is None
        assert all(each.peak_bytes > 0 for each in case.measurements.values())
    assert bench.Report.from_json(report.to_json()) == report
    assert "no attention" in str(report) and "light" not in str(report)
    legend = viz.draw_benchmark(report).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["cpu", "pyg", "no attention"]


@pytest.mark.parametrize("fresh", [False, True])
def test_a_new_graph_is_converted_in_every_step_and_a_kept_one_once(fresh, conversions):
    graph = bench.GraphSpec("unseen", 61 + fresh, 300)
    [case] = run(dataclasses.replace(TINY, graph=graph, fresh=fresh), contenders=["cpu"]).cases
    # Before the timed steps come one to compare, one to warm up and one to measure memory.
    assert len(conversions) == (3 + case.measurements["cpu"].step.samples if fresh else 1)


def test_a_wrong_layer_is_not_timed(monkeypatch):
    forward = gatlab.nn.GATConv.forward
    monkeypatch.setattr(gatlab.nn.GATConv, "forward", lambda *given: 1.01 * forward(*given))
    [case] = run(TINY, contenders=["pyg", "cpu", "cudnn-cached"]).cases
    assert (list(case.measurements), list(case.disagreed)) == (["pyg"], ["cpu"])
    assert "single operations" in case.skipped["cudnn-cached"]


def test_a_batchs_edges_stay_within_their_graphs():
    src, dst = TINY.graph.edge_index()
    assert torch.equal(src // 6, dst // 6) and len(dst.unique()) > 50


def test_a_laptop_gets_smaller_graphs():
    *full, autocast = bench.training_suite(ops=["gat"])
    pairs = zip(full, bench.training_suite(ops=["gat"], laptop=True), strict=True)
    assert str(autocast) == "arxiv-like GAT autocast"
    assert [a.graph.num_edges // b.graph.num_edges for a, b in pairs] == [1, 1, 2, 4, 8]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: dataclasses.replace(TINY, layers=(8, 8)), "pairs of heads and width"),
        (lambda: dataclasses.replace(TINY, layers=[]), "pairs of heads and width"),
        (lambda: dataclasses.replace(TINY, dropout=60), "probability"),
        (lambda: dataclasses.replace(TINY, edge_dim=0), "1 or more"),
        (lambda: dataclasses.replace(TINY, op="GATConv"), "op must be one of"),
        (lambda: bench.GraphSpec("odd", 10, 5, part_nodes=3), "divide num_nodes"),
        (lambda: bench.training_suite("cora"), "Choose from cora-like"),
    ],
)
def test_bad_settings(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_the_command(monkeypatch, capsys):
    monkeypatch.setitem(_training.MODELS, "molecules", TINY)
    words = ["bench", "--model", "molecules", "--device", "cpu", "--trials", "1"]
    assert main([*words, "--op", "simple", "--json"]) == 0
    [case] = json.loads(capsys.readouterr().out)["cases"]
    assert case["workload"]["op"] == "simple" and list(case["measurements"]) == ["cpu", "pyg"]
    assert main([*words, "--shape", "2x4"]) == 2
    assert "--shape describes one operation" in capsys.readouterr().err


def test_the_rival_with_fixed_shapes_is_the_same_model(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda model, **_: model)
    names = ["cpu", "pyg-compiled", "pyg-captured"]
    [case] = run(TINY, contenders=names).cases
    assert case.measurements["pyg-compiled"].error < 1e-5 and "GPU" in case.skipped["pyg-captured"]


def test_autocast():
    [case] = run(dataclasses.replace(TINY, autocast=True)).cases
    assert 1e-4 < case.measurements["pyg"].error < 0.05


@pytest.mark.gpu
def test_captured_steps():
    names = ["triton", "triton-captured", "pyg-captured"]
    [case] = bench.run([TINY], contenders=names, trials=1, progress=False).cases
    assert list(case.measurements) == names and all(
        m.peak_bytes for m in case.measurements.values()
    )


def test_a_recording_has_one_line_per_case():
    report = bench.recording("gpu")
    assert len(report.to_json().splitlines()) == len(report.cases) + 2
