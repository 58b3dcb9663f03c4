"""Pasted edge lists: the form shows what it has read, and uses nothing that is unclear."""

import re

import pytest

from gatlab import viz
from support.playground import Visitor

CLEAR = {
    "source,target\nAda,Ben": ["Ada → Ben"],
    ",source,target\n0,Ada,Ben": ["Ada → Ben"],
    "\tsource\ttarget\n0\tAda\tBen": ["Ada → Ben"],
    '\ufeff"Target","Source","Weight"\r\n1,0,5\r\n': ["0 → 1"],
    "Ada;Ben;0,5": ["Ada → Ben"],
    "Ada Ben 0,5": ["Ada → Ben"],
    "Ada,Ben,3": ["Ada → Ben"],
    "0 1 0.5\n 1  2 2.5e-3": ["0 → 1", "1 → 2"],
    "Ada - Ben": ["Ada → Ben"],
    "Ada Oak - Mary-Jo Elm": ["Ada Oak → Mary-Jo Elm"],
    "Ada --> Ben\nBen→Cy": ["Ada → Ben", "Ben → Cy"],
    "(0, 1)": ["0 → 1"],
    "  ('Ada', 'Ben'),\n  ['Ben', 'Cy'],": ["Ada → Ben", "Ben → Cy"],
    "# a comment\n\n0,1\n0,1\n1,1": ["0 → 1", "1 → 1"],
    "Li, José\tAda (chair)": ["Li, José → Ada (chair)"],
    '"Li, José","The ""Boss"""\nO\'Neil,Ada (chair)': [
        'Li, José → The "Boss"',
        "O'Neil → Ada (chair)",
    ],
}
UNCLEAR = {
    "": "no edge yet",
    "source,target": "0 edges",
    "Ada-Ben": "Line 1 needs two names",
    "a b\n\nc": "Line 3 needs two names",
    "Ada,Ben\nBen;Cy": "Line 2 needs two names, with the same separator",
    "Ada Ben\nAda Oak Cy": "Line 2 needs 2 columns",
    "Ada,Ben;Cy,Dee": "Line 1 has a separator or a bracket",
    "Ada -> Ben, Cy": "Line 1 has a separator or a bracket",
    '"Ada,Ben': "Line 1 has a separator or a bracket",
    "[[0, 1],\n [1, 2]]": "Line 1 has a separator or a bracket",
    "[(0, 1), (1, 2)]": "Which two columns",
    "Ada <- Ben": "Which two columns",
    "0,Ada,Ben": "Which two columns",
    "0 1 2": "Which two columns",
    "11\tpart_of\t12\n12\tpart_of\t13": "Which two columns",
    ",u1,u2,u3\ns1,1,0,1\ns2,0,1,0": "Which two columns",
    "a,b\n0,1\n1,2": "an edge or a header",
    "a," + "b" * 61: "more than 60 characters",
    "\n".join(f"hub {i}" for i in range(100)): "101 nodes and 100 edges.*up to 100 nodes",
    "\n".join(f"{i}\t{j}" for i in range(41) for j in range(i)): "820 edges.*800 edges",
}


@pytest.fixture
def user(show, page):
    show(viz.playground(view="train", task="graph"))
    user = Visitor(page)
    user.press("Paste edges")
    user.root.get_by_label("both directions").uncheck()
    return user


def read(user, text=None):
    if text is not None:
        user.paste(text)
    return user.find(".read span").all_text_contents()


def test_a_clear_list_is_shown_before_it_is_used(user):
    assert {text: read(user, text) for text in CLEAR} == CLEAR
    user.press("Cancel")
    assert user.find("svg.training .member").count() == 5


def test_an_unclear_list_is_refused_with_the_reason_and_stays(user):
    for text, reason in UNCLEAR.items():
        assert read(user, text) == [], text
        assert re.search(reason, user.text(".paste [role=status]")), text
        assert user.button("Use this graph").is_disabled()
        assert user.find("textarea").input_value() == text


def test_the_user_settles_what_is_unclear_for_that_list_only(user):
    def choose(group, option):
        user.root.get_by_role("group", name=group).get_by_role("button", name=option).click()

    text = "head\trelation\ttail\n11\tpart_of\t12\n12\tpart_of\t13"
    read(user, text)
    choose("Source", "head")
    choose("Destination", "head")
    choose("First line", "a header")
    assert read(user) == []
    choose("Destination", "tail")
    assert read(user) == ["11 → 12", "12 → 13"]
    user.press("Use this graph", "Attention")
    got = user.check_attention()
    assert got["names"] == ["11", "12", "13"] and got["edge_index"].tolist() == [[0, 1], [1, 2]]

    user.press("Train", "Paste edges")
    assert user.find("textarea").input_value() == text
    assert read(user, "Ada,Ben,1") == ["Ada → Ben"]
    user.root.get_by_label("both directions").check()
    assert read(user) == ["Ada → Ben", "Ben → Ada"]
