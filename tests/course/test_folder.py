import json

import pytest

from gatlab.course import _folder
from gatlab.course._folder import RECORD_NAME, copy_lessons


@pytest.fixture
def lesson(tmp_path, monkeypatch):
    """The one lesson that gatlab ships, for a test to rewrite as an upgrade would."""
    path = tmp_path / "a.ipynb"
    path.write_text("first")
    monkeypatch.setattr(_folder, "lessons", lambda: [path])
    return path


def notebooks(folder):
    return sorted(path.read_text() for path in folder.glob("*.ipynb"))


def test_copies_the_real_lessons(tmp_path):
    assert set(copy_lessons(tmp_path / "new/deep").values()) == {"copied"}
    assert all(json.loads(text)["cells"] for text in notebooks(tmp_path / "new/deep"))
    assert set(copy_lessons(tmp_path / "new/deep").values()) == {"up to date"}


def test_an_untouched_lesson_is_upgraded(tmp_path, lesson):
    copy_lessons(tmp_path / "mine")
    lesson.write_text("second")
    assert copy_lessons(tmp_path / "mine") == {"a.ipynb": "updated"}
    assert notebooks(tmp_path / "mine") == ["second"]


def test_edits_survive_reruns_and_upgrades(tmp_path, lesson):
    folder = tmp_path / "mine"
    copy_lessons(folder)
    (folder / "a.ipynb").write_text("my work")
    copy_lessons(folder)
    assert notebooks(folder) == ["my work"]
    lesson.write_text("second")
    beside = copy_lessons(folder)["a.ipynb"].split()[-1]
    assert (folder / beside).read_text() == "second"
    (folder / beside).write_text("more work")
    (folder / RECORD_NAME).unlink()
    copy_lessons(folder)
    lesson.write_text("third")
    copy_lessons(folder)
    assert notebooks(folder) == ["more work", "my work", "third"]


@pytest.mark.parametrize("record", ["", "[]", '{"lessons": 3}'])
def test_a_broken_record_loses_nothing(tmp_path, lesson, record):
    folder = tmp_path / "mine"
    folder.mkdir()
    (folder / "a.ipynb").write_text("my work")
    (folder / RECORD_NAME).write_text(record)
    copy_lessons(folder)
    assert notebooks(folder) == ["first", "my work"]
