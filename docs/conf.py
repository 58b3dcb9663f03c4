"""Build the site with `sphinx-build -W docs docs/_build/html`. Nothing needs the network."""

import argparse
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError
from sphinx.util.docutils import SphinxDirective
from sphinx.writers.html5 import HTML5Translator

import gatlab
from gatlab.cli import _parser

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
DOXYGEN = DOCS / "_build" / "doxygen"

project = "gatlab"
release = gatlab.__version__
extensions = ["breathe", "myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 600  # room for cuDNN's first compilation
nb_merge_streams = True
os.environ.pop("MPLBACKEND", None)  # it would replace the kernel's inline figures

autodoc_member_order = "groupwise"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_use_ivar = True
python_use_unqualified_type_names = True

breathe_projects = {"gatlab": str(DOXYGEN / "xml")}
breathe_default_project = "gatlab"
breathe_default_members = ("members",)
breathe_domain_by_extension = {"h": "cpp"}
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "gatlab"
html_static_path = ["_static"]
html_css_files = ["gatlab.css"]
html_math_renderer = "mathml"
html_show_copyright = False


def run_doxygen(app: Sphinx) -> None:
    if shutil.which("doxygen") is None:
        raise ExtensionError(
            "The C++ pages need Doxygen, which is not on PATH. "
            "Install it with `apt install doxygen` or `brew install doxygen`."
        )
    shutil.rmtree(DOXYGEN, ignore_errors=True)  # or removed declarations would linger
    DOXYGEN.mkdir(parents=True)
    settings = (ROOT / "Doxyfile").read_text() + f'OUTPUT_DIRECTORY = "{DOXYGEN}"\n'
    done = subprocess.run(
        ["doxygen", "-"], input=settings, cwd=ROOT, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise ExtensionError(f"Doxygen found faults in csrc/include:\n{done.stderr}")
    # Breathe drops the namespace of a group's functions and enums. gatlab::DataType would then
    # clash with abi::DataType, and the types in signatures would not become links.
    for group in DOXYGEN.glob("xml/group__*.xml"):
        names = r"<name>[^<]*</name>(\s*<qualifiedname>([^<]*)</qualifiedname>)"
        group.write_text(re.sub(names, r"<name>\2</name>\1", group.read_text("utf-8")), "utf-8")


def copy_lessons(app: Sphinx) -> None:
    """Sphinx reads only its own folder. Fresh copies also make every build run the lessons."""
    target = DOCS / "lessons"
    target.mkdir(exist_ok=True)
    (target / ".gitignore").write_text("# Copied from notebooks/ by every build.\n*\n")
    for stale in target.glob("*.ipynb"):
        stale.unlink()
    for lesson in (ROOT / "notebooks").glob("*.ipynb"):
        shutil.copyfile(lesson, target / lesson.name)


def write_inline_math(writer: HTML5Translator, node: nodes.math) -> None:
    """Browsers draw MathML themselves, so the pages need no script for it."""
    writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def write_block_math(writer: HTML5Translator, node: nodes.math_block) -> None:
    opening = writer.starttag(node, "div", CLASS="math")
    writer.body.append(f"{opening}{convert(node.astext(), display='block')}</div>\n")
    raise nodes.SkipNode


def commands(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    """The parsers that do something, as opposed to those that only group others."""
    groups = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    if not groups:
        yield parser
    for group in groups:
        for child in group.choices.values():
            yield from commands(child)


class CommandHelp(SphinxDirective):
    """A section with the `--help` of every command, so that the page cannot go stale."""

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        sections: list[nodes.Node] = []
        for parser in commands(_parser()):
            parser.formatter_class = lambda prog: argparse.HelpFormatter(prog, width=80)
            parser.color = False  # Python 3.14 colours help when the build runs in a terminal
            text = parser.format_help()
            title = nodes.title("", "", nodes.literal(text=parser.prog))
            body = nodes.literal_block(text, text, language="text")
            sections.append(nodes.section("", title, body, ids=[nodes.make_id(parser.prog)]))
        return sections


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", run_doxygen)
    app.connect("builder-inited", copy_lessons)
    app.add_html_math_renderer("mathml", (write_inline_math, None), (write_block_math, None))
    app.add_directive("command-help", CommandHelp)
