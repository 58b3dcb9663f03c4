"""Quoting gatlab's own code, so that a lesson cannot drift away from it."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gatlab._migrations import MARKER_OF_QUOTE
from gatlab.course._shipped import shipped

_BEGIN, _END = "BEGIN QUOTE ", "END QUOTE"


@dataclass(frozen=True, repr=False)
class _Excerpt:
    place: str
    language: str
    text: str

    def __repr__(self) -> str:
        return f"{self.place}\n{self.text}"

    def _repr_markdown_(self) -> str:
        return f"`{self.place}`\n\n```{self.language}\n{self.text}\n```"


def show_source(path: str, first: str | None = None, last: str | None = None) -> object:
    """Returns lines of the installed gatlab, which show themselves in a cell.

    The lessons name a *marker*: a comment ``BEGIN QUOTE name`` in gatlab's code. A marker stays
    valid when the code moves or changes, and a file and its lines may not.

    Args:
        path: The name of a marker. Or, with ``first``, a file as it is named in the repository,
            below ``gatlab/`` or ``csrc/``.
        first: Text in the first line to show.
        last: Text in the last. By default the excerpt ends with the block that ``first`` opens.

    Example:
        >>> gatlab.course.show_source("softmax")  # doctest: +ELLIPSIS
        gatlab/backends/reference/equations.py, line ...
        def softmax(edges: Edges, logits: Tensor) -> Tensor:
        ...
        >>> gatlab.course.show_source("csrc/cudnn/error.cpp", "void check(")  # doctest: +ELLIPSIS
        csrc/cudnn/error.cpp, line ...
        void check(const char* function, abi::Status status) {
          if (status != abi::Status::kSuccess) throw CallError(function, status);
        }
    """
    if first is None or (path, first) in MARKER_OF_QUOTE:
        return _marked(path if first is None else MARKER_OF_QUOTE[path, first])
    top, *below = PurePosixPath(path).parts or ("",)
    if (
        top not in ("csrc", "gatlab")
        or ".." in below
        or not _folder(top).joinpath(*below).is_file()
    ):
        raise ValueError(
            f"show_source: gatlab has no file {path!r}. Name one like 'gatlab/ops/attention.py'."
        )
    lines = _folder(top).joinpath(*below).read_text("utf-8").splitlines()

    def find(text: str, start: int) -> int:
        for number in range(start, len(lines)):
            if text in lines[number]:
                return number
        raise ValueError(f"show_source: {path} has no {text!r} from line {start + 1} on")

    begin = find(first, 0)
    end = _end_of_block(lines, begin) if last is None else find(last, begin) + 1
    return _excerpt(path, lines, begin, end)


def _folder(top: str) -> Path:
    return shipped("csrc") if top == "csrc" else Path(__file__).parents[1]


def _marked(name: str) -> _Excerpt:
    excerpts = {}
    for top, pattern in (("gatlab", "*.py"), ("csrc", "*.cpp"), ("csrc", "*.h")):
        for file in _folder(top).rglob(pattern):
            lines = file.read_text("utf-8").splitlines()
            comments = [line.lstrip(" #/") if line.lstrip()[:1] in "#/" else "" for line in lines]
            for begin, comment in enumerate(comments, 1):
                if comment.startswith(_BEGIN):
                    path = f"{top}/{file.relative_to(_folder(top)).as_posix()}"
                    end = comments.index(_END, begin)
                    excerpts[comment.removeprefix(_BEGIN)] = _excerpt(path, lines, begin, end)
    if name not in excerpts:
        raise ValueError(
            f"show_source: gatlab has no marker {name!r}. Give a file and the text of a first "
            f"line, or one of these markers: {', '.join(sorted(excerpts))}."
        )
    return excerpts[name]


def _excerpt(path: str, lines: list[str], begin: int, end: int) -> _Excerpt:
    text = textwrap.dedent("\n".join(lines[begin:end])).rstrip()
    return _Excerpt(f"{path}, line {begin + 1}", "python" if path.endswith(".py") else "cpp", text)


def declaration(header: str, name: str) -> tuple[int, str] | None:
    """Where a public header declares a function or type: its line, from 0, and its full name.

    None if it declares nothing of that name.
    """
    text = (shipped("csrc") / "include" / header).read_text("utf-8")
    word = re.escape(name)
    found = re.search(rf"^((struct|class|enum class) {word}\b|\w[^(\n]* {word}\()", text, re.M)
    if found is None:
        return None
    before = text[: found.start()]
    namespaces = re.findall(r"^namespace ([\w:]+) \{", before, re.M)
    return before.count("\n"), "::".join([*namespaces, name])


def _end_of_block(lines: list[str], begin: int) -> int:
    """By indentation, which the formatters of both languages keep true."""
    depth = len(lines[begin]) - len(lines[begin].lstrip())
    for number, line in enumerate(lines[begin + 1 :], begin + 1):
        text = line.lstrip()
        if text and len(line) - len(text) <= depth and not text.startswith(")"):
            return number + text.startswith("}")
    return len(lines)
