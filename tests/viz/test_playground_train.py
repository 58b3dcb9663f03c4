"""The playground's Train view."""

import pytest

from gatlab import data, viz
from support.playground import TITLES, Visitor, run_python

slow = pytest.mark.slow


@pytest.fixture
def visit(show, page):
    def visit(**options):
        show(viz.playground(view="train", **options))
        return Visitor(page)

    return visit


def paste(user, text):
    if not user.find("textarea").count():
        user.press("Paste edges")
    user.paste(text)
    user.press("Use this graph")


@pytest.mark.parametrize(
    ("task", "score"),
    [
        pytest.param("karate", "gat"),
        *(pytest.param("karate", score, marks=slow) for score in ("gat_v2", "dot_product")),
        *(pytest.param("lookup", score, marks=slow) for score in TITLES),
    ],
)
def test_training_gives_the_numbers_of_pytorch(visit, task, score):
    user = visit(task=task, score=score)
    # Midway the loss still falls fast, so a wrong gradient shows there.
    user.root.get_by_role("slider").fill("25")
    (early, _, _), _ = user.check_training()
    user.slide_to_the_end("Training step")
    (loss, right, count), (_, right_by_mean, _) = user.check_training()
    assert loss < early
    if task == "karate":
        assert min(right, right_by_mean) >= 28
    if task == "lookup":
        assert (right, right_by_mean) == (count // 5 if score == "gat" else count, count // 5)


@slow
def test_play_a_new_label_and_the_trained_layer(visit, page):
    user = visit()
    user.press("▶ Play")
    user.find(".guide.done").wait_for()
    user.press("New seed")
    user.tap(user.node("8"))
    user.button("↻ Replay").wait_for()
    user.check_training()
    trained, _ = run_python(user.python().replace("(attention, mean)", "(attention,)"))
    assert trained["known"] == [0, 8, 33]
    user.press("Inspect layer 2")
    assert user.check_attention()["y"].flatten().tolist() == pytest.approx(
        trained["y"].flatten().tolist(), abs=0.02
    )


@slow
def test_the_steps_and_the_keyboard(visit, page):
    user = visit(step="lookup-solved")
    user.root.get_by_role("slider").press("End")
    assert not user.has_reached_the_goal()
    user.button("GATv2").press("Enter")
    user.find(".guide.done").wait_for()
    user.button("Step 4").press("Enter")
    user.button("Node Ben, labelled class A").press("Enter")
    user.root.get_by_role("slider").press("End")
    assert not user.has_reached_the_goal()  # both labels are B now
    user.root.get_by_role("button", name="Node Eli").press("Enter")
    user.find(".guide.done").wait_for()


@slow
def test_a_pasted_list_becomes_the_shared_graph_and_its_names_stay_text(visit, page):
    names = ["<img src=x onerror=alert(1)>", '"]); raise SystemExit #\\', "__proto__", "Li, José"]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    user = visit(task="graph")
    paste(user, "# a comment\n" + "\r\n".join(f"{quoted[0]},{name},0.5" for name in quoted[1:]))
    user.root.get_by_role("slider").fill("5")
    user.check_training()
    user.press("Attention")
    got = user.check_attention()
    assert got["names"] == names and got["graph"].num_edges == 6
    assert user.find("img").count() == 0


@slow
def test_a_large_pasted_graph_trains(visit):
    user = visit(task="graph")
    novel = data.les_miserables()
    pairs = novel.graph.to_edge_index().T.tolist()
    paste(user, "\n".join(f"{novel.names[a]} -> {novel.names[b]}" for a, b in pairs))
    assert user.find("svg.training .member").count() == 77
    user.root.get_by_role("slider").fill("20")
    user.check_training()


@slow
def test_without_a_label_there_is_nothing_to_play(visit):
    user = visit()
    user.tap(user.node("0"))
    user.tap(user.node("33"))
    assert user.button("↻ Replay").or_(user.button("▶ Play")).is_disabled()
    assert "Click a node to label it" in user.text(".training-panel .hint")
    assert "NaN" not in user.root.inner_html()


@slow
def test_the_guide_says_when_it_replaces_a_pasted_graph_and_undo_brings_it_back(visit):
    user = visit(task="karate")
    paste(user, "a b\nb c")
    user.press("Attention", "Guide me")
    assert "Undo brings yours back" in user.text(".graph-panel .hint")
    user.press("Undo")
    assert user.check_attention()["names"] == ["a", "b", "c"]
