"""The explorers in Chromium, as files and in JupyterLab: what they show against the tensors."""

import itertools
import json
import os
import re
import secrets
import subprocess
import sys
import time

import pytest
import torch

from gatlab import CscGraph, nn, precision, viz
from gatlab.cli import main
from gatlab.viz._explorer import save_page
from support.datasets import real_data_folder

graph_of = CscGraph.from_edge_index
# Unsorted, with a duplicate, a self-loop, and a node that no edge enters.
GRAPH = graph_of([[2, 0, 1, 1, 3, 4, 2, 3, 2], [0, 1, 0, 0, 2, 2, 3, 1, 2]])
NAMES = ["</script><!--", "<b>x</b>", "$a_b$", "Жан 東京 🙂", '"><img src=x onerror=alert(1)>']
FAN = graph_of([[1, 2], [0, 0]])


@pytest.fixture(scope="module")
def snapshots():
    torch.manual_seed(0)
    x, moments = 3 * torch.randn(5, 4), {}
    for epoch in (0, 5, 20):
        model = nn.GATModel(4, 2, heads=3, v2=True).eval()
        with nn.capture_attention(model) as moments[epoch]:
            model(x, GRAPH)
    return moments


def press(explorer, group, name):
    explorer.get_by_role("group", name=group).get_by_role("button", name=name, exact=True).click()


def attribute(locator, name):
    return locator.evaluate_all("(all, name) => all.map(e => e.getAttribute(name))", name)


def shown(explorer, name):
    """{edge id: the number in a column of the softmax table}."""
    cells = explorer.locator(f"tr[data-edge] [data-value={name}]")
    pairs = cells.evaluate_all("all => all.map(e => [e.parentNode.dataset.edge, e.textContent])")
    return {int(edge): float(text.replace("\N{MINUS SIGN}", "-")) for edge, text in pairs}


def close(edges, values):
    return pytest.approx(dict(zip(edges.tolist(), values.tolist(), strict=True)), abs=5.1e-4)


def check_softmax(explorer, layer, head, node):
    edges = (layer.edge_index[1] == node).nonzero()[:, 0]
    logits = layer.logits[head, edges]
    assert shown(explorer, "logit") == close(edges, logits)
    assert shown(explorer, "power") == close(edges, (logits - logits.max()).exp())
    assert shown(explorer, "weight") == close(edges, layer.attention[head, edges])


def array(explorer, name, which=""):
    cells = explorer.locator(f"[data-array={name}] .cell{which}")
    return [int(text) for text in cells.all_text_contents()]


def lit(explorer, view, tone="*"):
    tones = "[data-tone]" if tone == "*" else f":is([data-tone={tone}], [data-tone=both])"
    keys = attribute(explorer.locator(f"{view} {tones}"), "data-keys")
    return {key for some in keys for key in some.split()}


def click_through_attention(explorer, snapshots):
    keyboard = explorer.page.keyboard
    first, second = snapshots[20]
    assert attribute(explorer.locator(".graph .node"), "data-node") == list("01234")
    assert explorer.locator(".graph .node title").all_text_contents() == NAMES
    assert explorer.locator(".graph .label").count() == len(NAMES)
    assert explorer.locator("img, .graph b, .source b").count() == 0
    for node in (2, 0):
        explorer.locator(f".graph .node[data-node='{node}'] circle").click()
        assert explorer.locator("[data-value=node]").text_content() == NAMES[node]
        check_softmax(explorer, first, 0, node)
    press(explorer, "Head", "2")
    check_softmax(explorer, first, 2, 0)

    doubled = first.attention[2, (torch.tensor([1, 0]) == first.edge_index.T).all(1)].sum()
    explorer.locator("tr[data-pair='1>0']").first.hover()
    for view in (".graph .edge", ".matrix .square"):
        assert attribute(explorer.locator(f"{view}.lit"), "data-pair") == ["1>0"]
    assert explorer.locator(".square.lit").text_content() == f"{doubled:.2f}"
    assert explorer.locator(".readout").text_content() == (
        f"{NAMES[0]} gives {doubled:.3f} of its attention to {NAMES[1]}, over 2 edges."
    )

    press(explorer, "Head", "mean")
    edges = (first.edge_index[1] == 0).nonzero()[:, 0]
    assert shown(explorer, "weight") == close(edges, first.attention.mean(0)[edges])
    press(explorer, "Layer", "layers.1")
    explorer.locator(".matrix .square[data-pair='2>3']").click()
    check_softmax(explorer, second, 0, 3)
    explorer.get_by_role("slider").press("ArrowLeft")
    assert explorer.locator("[data-value=step]").text_content() == "epoch 5"
    check_softmax(explorer, snapshots[5][1], 0, 3)
    explorer.locator(".graph").focus()
    keyboard.press("ArrowUp")
    keyboard.press("ArrowUp")
    check_softmax(explorer, snapshots[5][1], 0, 1)
    explorer.get_by_role("searchbox").click()
    keyboard.type("a_b")  # each of which is a shortcut of JupyterLab's
    keyboard.press("Enter")
    check_softmax(explorer, snapshots[5][1], 0, 2)


def click_through_csc(explorer):
    graph, (src, dst) = GRAPH.with_reverse_csc(), GRAPH.to_edge_index().tolist()
    arrays = ("offsets", "indices", "map_csc_to_coo", "csc_rev_offsets", "map_rev_to_coo")
    expected = {name: getattr(graph, name).tolist() for name in arrays}
    for name, values in {**expected, "source": src, "destination": dst}.items():
        assert array(explorer, name) == values
    views = [".graph", ".matrix", "[data-array=source]", "[data-array=indices]"]
    views += ["[data-array=map_csc_to_coo]", "[data-array=map_rev_to_coo]"]

    def check_edges(edges, tone="*"):
        for view in views:
            found = {key for key in lit(explorer, view, tone) if key[0] == "e"}
            assert found == {f"e{edge}" for edge in edges}, view

    explorer.locator(".graph [data-keys='d2 s2']").hover()
    check_edges([4, 5, 8], "in")
    check_edges([0, 6, 8], "out")
    assert array(explorer, "offsets", "[data-tone]") == expected["offsets"][2:4]
    assert NAMES[2] in explorer.locator(".story").text_content()
    explorer.locator(".matrix [data-keys='e2 e3']").hover()
    check_edges([2, 3])
    explorer.locator("[data-array=indices] [data-index='3']").click()
    explorer.locator("h2").hover()
    check_edges([expected["map_csc_to_coo"][3]])
    explorer.page.keyboard.press("ArrowRight")
    check_edges([expected["map_csc_to_coo"][4]])
    assert explorer.locator("img, .graph b").count() == 0

    step = explorer.get_by_role("button", name="Next").click
    press(explorer, "View", "Convert")
    assert array(explorer, "offsets", ":not(.blank)") == []
    step()
    assert array(explorer, "offsets", ":not(.blank)") == expected["offsets"]
    for edge in range(3):
        step()
        assert sorted(array(explorer, "map_csc_to_coo", ":not(.blank)")) == list(range(edge + 1))
        assert array(explorer, "indices", "[data-tone]") == [src[edge]]
    explorer.get_by_role("slider").press("End")
    assert explorer.locator(".blank").count() == 0

    press(explorer, "View", "Forward")
    step()
    assert "out[0] = a[0]·x[2] + a[2]·x[1] + a[3]·x[1]" in explorer.locator(".story").text_content()
    press(explorer, "View", "Backward")
    writers = [len({i for j, i in zip(src, dst, strict=True) if j == row}) for row in range(5)]
    for name, counts in (("scatter", writers), ("gather", [1] * 5)):
        lanes = explorer.locator(f"[data-lanes={name}]")
        assert [int(text) for text in lanes.locator(".writers").all_text_contents()] == counts
        assert lanes.locator(".node.clash").count() == sum(count > 1 for count in counts)
    for _ in range(3):
        step()
    assert "workers 0, 2, 3 all add to grad_x[2]" in explorer.locator(".story").text_content()


def test_attention_as_a_file(show, snapshots):
    explorer = show(viz.explore_attention(snapshots, names=NAMES, classes=NAMES, title=NAMES[0]))
    assert explorer.page.title() == explorer.locator("h2").text_content() == NAMES[0]
    click_through_attention(explorer, snapshots)


def test_csc_as_a_file(show):
    click_through_csc(show(viz.explore_csc(GRAPH, names=NAMES)))


@pytest.fixture
def lab(tmp_path):
    """Serves tmp_path on the loopback interface, and gives a notebook's address."""
    pytest.importorskip("jupyterlab", reason="needs JupyterLab")
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    environment = os.environ | {name: str(tmp_path / name) for name in folders}
    settings = tmp_path / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    quiet = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(quiet))
    token = secrets.token_hex()
    command = [
        sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1",
        "--port=0", f"--IdentityProvider.token={token}", "--expose-app-in-browser",
        "--LabApp.news_url=None", "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LanguageServerManager.autodetect=False",
    ]  # fmt: skip
    with (log := tmp_path / "lab.log").open("w") as file:
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + 90
        while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*/lab", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield lambda name: f"{found[0]}/tree/{name}?token={token}"
    finally:
        server.terminate()
        server.wait(60)


def test_all_in_jupyterlab(lab, page, snapshots, tmp_path):
    torch.save((snapshots, GRAPH, NAMES), tmp_path / "inputs.pt")
    sources = [
        "import torch\nfrom gatlab import viz\n"
        "snapshots, graph, names = torch.load('inputs.pt', weights_only=False)\n"
        "viz.explore_attention(snapshots, names=names)",
        "viz.explore_csc(graph, names=names)",
        "from gatlab import precision\nsettings = precision.settings('gat', 'bfloat16')\n"
        "viz.explore_precision(precision.sweep(settings=settings, degrees=[64], progress=False))",
    ]
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {
        "cells": [{**blank, "id": f"c{i}", "source": text} for i, text in enumerate(sources)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    (tmp_path / "pictures.ipynb").write_text(json.dumps(notebook))
    page.set_viewport_size({"width": 1500, "height": 2000})
    page.set_default_timeout(90_000)
    page.goto(lab("pictures.ipynb"))
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    attention, csc, flags = (page.locator(".explorer").nth(i) for i in range(3))
    flags.wait_for()
    page.set_default_timeout(15_000)
    click_through_attention(attention, snapshots)
    click_through_csc(csc)
    flags.get_by_label("deterministic").check()
    setting = precision.Setting(deterministic=True)
    errors = precision.sweep(settings=[setting], degrees=[64], progress=False).results[0].error
    cells = flags.locator("tbody td").all_text_contents()
    assert list(map(float, cells)) == pytest.approx([64, *errors], rel=0.02)
    assert page.locator(".jp-Notebook .jp-Cell").count() == 3

    assert attention.get_attribute("data-theme") == "light"
    page.evaluate(
        "jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})"
    )
    page.locator(".explorer[data-theme=dark]").nth(1).wait_for()


def test_explorers_on_one_page_keep_to_themselves(page, snapshots, tmp_path):
    twice = [viz.explore_attention(snapshots[0], node=0)] * 2
    page.goto(save_page(tmp_path / "a.html", "", [*twice, viz.explore_csc(GRAPH)]).as_uri())
    page.add_style_tag(content="table, svg { display: none }")
    first, second = (page.locator(".explorer").nth(i) for i in range(2))
    second.locator(".graph .node[data-node='2'] circle").click()
    press(second, "Head", "1")
    check_softmax(first, snapshots[0][0], 0, 0)
    check_softmax(second, snapshots[0][0], 1, 2)
    assert page.evaluate("typeof mount") == "undefined"


def test_the_pages_theme_wins_over_the_systems(show, page):
    explorer = show(viz.explore_csc(FAN))
    for system, furo in itertools.product(("dark", "light"), ("auto", "light", "dark")):
        page.emulate_media(color_scheme=system)
        page.evaluate("theme => { document.body.dataset.theme = theme }", furo)
        theme = system if furo == "auto" else furo
        page.locator(f".explorer[data-theme={theme}]").wait_for()
        paper = explorer.evaluate("e => getComputedStyle(e).backgroundColor")
        assert (paper == "rgb(255, 255, 255)") == (theme == "light")


def test_play_runs_through_training(show, page, snapshots):
    page.clock.install()
    explorer = show(viz.explore_attention(list(snapshots.values()), node=0))
    explorer.get_by_role("button", name="Play").click()
    page.clock.run_for(5000)
    assert explorer.locator("[data-value=step]").text_content() == "snapshot 2"
    assert explorer.locator(".play").text_content() == "Play"
    check_softmax(explorer, snapshots[20][0], 0, 0)


def test_plain_weights_and_a_node_without_edges(show):
    explorer = show(viz.explore_attention(FAN, torch.tensor([0.25, 1.5], dtype=torch.bfloat16)))
    assert shown(explorer, "weight") == {0: 0.25, 1: 1.5}
    assert shown(explorer, "logit") == {}
    explorer.locator("tr[data-edge='0'] button").press("Enter")
    assert "No edge leads here" in explorer.locator(".softmax").text_content()


def test_huge_logits_do_not_overflow(show):
    logits = torch.tensor([1000.0, 999.0])
    explorer = show(viz.explore_attention(FAN, logits.softmax(0), logits=logits))
    assert shown(explorer, "weight") == close(torch.arange(2), logits.softmax(0))


@pytest.mark.parametrize("sizes", [(3, 2), (3, 3)])
def test_bipartite_graphs_have_two_columns(show, sizes):
    graph = graph_of([[0, 1, 2], [0, 0, 1]], sizes)
    names = {"destination_names": list("xyz")} if sizes == (3, 3) else {}
    for made in (
        viz.explore_attention(graph, [0.5, 0.5, 1], **names),
        viz.explore_csc(graph, **names),
    ):
        across = attribute(show(made).locator(".graph circle"), "cx")
        assert [len(list(same)) for _, same in itertools.groupby(across)] == list(sizes)


def test_sampled_blocks_have_a_graph_per_layer(show):
    blocks = [graph_of([[4, 3, 2], [0, 1, 2]], (5, 3)), graph_of([[1, 2], [0, 0]], (3, 1))]
    with nn.capture_attention(model := nn.GATModel(2, 2).eval()) as captured:
        model(torch.randn(5, 2), blocks)
    explorer = show(viz.explore_attention(captured, names=NAMES, node=2))
    check_softmax(explorer, captured[0], 0, 2)
    press(explorer, "Layer", "layers.1")
    check_softmax(explorer, captured[1], 0, 0)


def test_a_hub_is_cut_and_says_so(show):
    graph, logits = graph_of([list(range(1, 5001)), [0] * 5000]), torch.linspace(0, 50, 5000)
    explorer = show(viz.explore_attention(graph, logits.softmax(0), logits=logits))
    assert "strongest 24 of its 5,000 sources" in explorer.locator(".scope").text_content()
    assert attribute(explorer.locator(".graph .node"), "data-node")[1:] == [
        str(node) for node in range(4977, 5001)
    ]
    assert shown(explorer, "weight") == close(torch.arange(4800, 5000), logits.softmax(0)[4800:])
    assert explorer.locator("tfoot [data-value=weight]").text_content() == "1.000"


def test_the_csc_excerpt_has_every_edge_between_its_nodes(show):
    edges = torch.randint(30, (2, 150), generator=torch.Generator().manual_seed(0))
    explorer = show(viz.explore_csc(graph_of(edges, 30), node=7))
    assert "excerpt around node 7" in explorer.text_content()
    labels = explorer.locator(".graph .label").all_text_contents()
    nodes = [int(label.removeprefix("was ")) for label in labels]
    pairs = zip(array(explorer, "source"), array(explorer, "destination"), strict=True)
    assert len(nodes) == 6 and 7 in nodes
    assert [[nodes[j], nodes[i]] for j, i in pairs] == [
        pair for pair in edges.T.tolist() if set(pair) <= set(nodes)
    ]


@pytest.mark.parametrize(
    ("edges", "size"),
    [
        ([[], []], 1),
        ([[], []], 500),
        ([[], []], (0, 2)),
        ([[0], [0]], 1),
        ([[1] * 60, [0] * 60], 2),
    ],
)
def test_odd_graphs_on_a_phone(page, tmp_path, edges, size):
    graph = graph_of(torch.tensor(edges, dtype=torch.int64), size)
    both = [viz.explore_attention(graph, torch.ones(graph.num_edges)), viz.explore_csc(graph)]
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(save_page(tmp_path / "a.html", "", both).as_uri())
    assert len(shown(page, "weight")) == graph.num_edges
    for view in ("Convert", "Forward", "Backward"):
        press(page, "View", view)
        page.get_by_role("slider").press("End")
        assert not re.search("NaN|undefined", "".join(page.locator(".explorer").all_inner_texts()))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_coras_page_is_small_and_quick(page, tmp_path, monkeypatch):
    monkeypatch.setenv("GATLAB_DATA", str(real_data_folder()))
    # 10 epochs give as many snapshots, and so as large a page, as the default.
    path = tmp_path / "a.html"
    assert main(["explore", "cora", "--epochs", "10", "-o", str(path)]) == 0
    assert path.stat().st_size < 5_000_000
    page.goto(path.as_uri())
    assert "too large to draw (2,708 nodes" in page.locator(".scope").text_content()
    page.get_by_role("searchbox").fill("1358")
    milliseconds = page.locator(".matches button").first.evaluate(
        """button => {
            const start = performance.now();
            button.click();
            document.body.offsetHeight;
            return performance.now() - start;
        }"""
    )
    assert len(shown(page, "weight")) == 169  # Cora's largest neighbourhood, and a self-loop
    assert milliseconds < 500


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ([FAN], {}, TypeError, "needs its attention"),
        ([[]], {}, ValueError, "nothing was captured"),
        ([{}], {}, ValueError, "nothing was captured"),
        ([torch.ones(2)], {}, TypeError, "capture_attention yields.*got Tensor"),
        ([torch.ones(2, 2), [1, 1]], {}, TypeError, "from_edge_index"),
        ([FAN, [1, 1, 1]], {}, ValueError, "must have shape"),
        ([FAN, [1, 0]], {"logits": [0, 0]}, ValueError, "edge 0 1, not 0.5.*before dropout"),
        ([FAN, [1, 0]], {"logits": [0, float("nan")]}, ValueError, "finite"),
        ([FAN, [1, 0]], {"classes": "abc"}, TypeError, "classes must be a list"),
        ([FAN, [1, 0]], {"destination_names": ["a"]}, ValueError, "3 destinations"),
        ([FAN, [1, 0]], {"node": 3}, ValueError, "out of range"),
    ],
)
def test_bad_input_is_explained(arguments, options, error, message):
    with pytest.raises(error, match=f"explore_attention: .*{message}"):
        viz.explore_attention(*arguments, **options)


def test_snapshots_must_be_of_one_model(snapshots):
    with pytest.raises(ValueError, match="epoch 9 has other layers, heads or edges than epoch 0"):
        viz.explore_attention({0: snapshots[0], 9: snapshots[0][::-1]})


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "a.html").write_text("old")

    def full_disk(self, *_, **__):
        self.write_bytes(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(type(path), "write_text", full_disk)
    with pytest.raises(OSError, match="No space"):
        viz.explore_csc(FAN).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
