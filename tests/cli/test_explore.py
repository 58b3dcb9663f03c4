"""gatlab explore, judged by the data in the page that it writes."""

import json
import re
from pathlib import Path

import pytest

from gatlab.cli import main

EDGES = "source,target\nAda,</script>\n</script>,東京\n東京,Ada\nBo,Ada\n"
NODES = "name,age,team\nAda,36000,red\nBo,41000,blue\n東京,29000,\n</script>,5000,red\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "edges.csv": EDGES,
        "nodes.csv": NODES,
        "one.csv": NODES.replace("blue", "red"),
        "loops.csv": "source,target\na,a\n",
        "unclear.csv": "x,y\na,b\nb,c\n",
        "notes.html": "<!doctype html>mine",
    }
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")


def explorers(path):
    text = Path(path).read_text(encoding="utf-8")
    found = re.findall(r'<script type="application/json">(.*?)</script>', text)
    return [json.loads(each)["data"] for each in found]


def test_karate_trains_with_a_progress_bar(capsys):
    assert main(["explore", "karate"]) == 0
    out, err = capsys.readouterr()
    right, count = map(int, re.search(r"(\d+) of (\d+) held-out nodes", out).groups())
    assert right > count / 2 and "Wrote karate.html" in out and "Training" in err
    attention, csc = explorers("karate.html")
    assert (attention["steps"][0], attention["steps"][-1]) == ("epoch 0", "epoch 100")
    assert all(
        len(set(layer["values"])) == len(attention["steps"]) for layer in attention["layers"]
    )
    assert attention["classNames"] == ["Mr. Hi", "Officer"]
    assert "156 edges" in csc["note"]


def test_links_are_predicted_without_labels(capsys):
    assert main(["explore", "les_miserables", "--epochs", "30", "--start", "Cosette"]) == 0
    assert float(re.search(r"AUC is (\d\.\d+)", capsys.readouterr().out)[1]) > 0.7
    attention, _ = explorers("les_miserables.html")
    assert attention["names"][attention["node"]] == "Cosette"


@pytest.mark.parametrize("source", ["davis", "attention_task"])
def test_other_data_sets(source):
    assert main(["explore", source, "--epochs", "1", "--model", "gat"]) == 0
    assert explorers(f"{source}.html")[0]["steps"] == ["epoch 0", "epoch 1"]


def test_a_users_files():
    words = ["explore", "edges.csv", "--nodes", "nodes.csv", "--label", "team", "--epochs", "3"]
    assert main([*words, "-o", "out.html"]) == 0
    attention, csc = explorers("out.html")
    assert attention["names"] == ["Ada", "Bo", "東京", "</script>"]
    assert (attention["classNames"], attention["classes"]) == (["blue", "red"], [1, 0, -1, 1])
    assert (csc["src"], csc["dst"]) == ([0, 3, 2, 1], [3, 2, 0, 0])


def test_its_own_page_is_replaced_and_a_seed_repeats():
    pages = []
    for seed in "010":
        assert main(["explore", "edges.csv", "--undirected", "--epochs", "2", "--seed", seed]) == 0
        pages.append(explorers("edges.html"))
    assert pages[0] == pages[2] != pages[1]
    assert len(pages[0][1]["src"]) == 8


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("karat", "neither a file nor a data set. Did you mean karate?"),
        ("karate --undirected", "--undirected is for your own files"),
        ("karate --start Zed", "no node is named 'Zed'"),
        ("karate -o missing/out.html", "folder that exists"),
        ("karate -o notes.html", "not a page that gatlab wrote"),
        ("edges.csv -o edges.csv", "not a page that gatlab wrote"),
        ("edges.csv --label team", "--nodes FILE"),
        ("edges.csv --nodes absent.csv", "absent.csv"),
        ("edges.csv --nodes nodes.csv --label taem", "team"),
        ("edges.csv --nodes one.csv --label team", "fewer than two classes"),
        ("loops.csv", "no links to predict"),
        ("unclear.csv", "--header or --no-header"),
    ],
)
def test_bad_input_is_explained_and_changes_no_file(words, message, capsys):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert main(["explore", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
