"""Copying the lessons to a learner's folder without ever losing an edit."""

import hashlib
import json
from pathlib import Path

# In the learner's folder: {"format": 1, "lessons": {file name: SHA-256 of the copy last given}}.
RECORD_NAME = ".gatlab-lessons.json"


def lessons() -> list[Path]:
    """The notebooks that ship with gatlab, in order."""
    package = Path(__file__).parent
    # An editable install runs from the checkout, where they sit beside the package.
    folders = (package / "notebooks", package.parent.parent / "notebooks")
    for folder in folders:
        if found := sorted(folder.glob("*.ipynb")):
            return found
    raise FileNotFoundError(f"There are no lessons in {folders[0]}. Install gatlab again.")


def copy_lessons(folder: Path) -> dict[str, str]:
    """Brings a folder up to date, and returns what became of each lesson.

    A file is replaced only if it is, byte for byte, what an earlier call put there.
    """
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the lessons.")
    folder.mkdir(parents=True, exist_ok=True)
    given = _read_record(folder / RECORD_NAME)
    outcomes = {}
    for lesson in lessons():
        content = lesson.read_bytes()
        outcomes[lesson.name] = _deliver(content, folder / lesson.name, given.get(lesson.name))
        given[lesson.name] = _digest(content)
    _write(folder / RECORD_NAME, json.dumps({"format": 1, "lessons": given}, indent=1).encode())
    return outcomes


def _deliver(content: bytes, target: Path, last_given: str | None) -> str:
    if not target.exists():
        _write(target, content)
        return "copied"
    present, latest = _digest(target.read_bytes()), _digest(content)
    if present == latest:
        return "up to date"
    if present == last_given:
        _write(target, content)
        return "updated"
    if last_given == latest:
        return "kept, with your edits"
    beside = target.with_name(f"{target.stem}.new-{latest[:6]}.ipynb")
    if not beside.exists():
        _write(beside, content)
    return f"kept, with your edits; the current lesson is beside it as {beside.name}"


def _read_record(path: Path) -> dict[str, str]:
    """Without a readable record every file that differs counts as edited, which loses nothing."""
    try:
        return dict(json.loads(path.read_bytes())["lessons"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    """A half-written lesson would pass for an edited one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
