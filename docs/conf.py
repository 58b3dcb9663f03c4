"""Build the site with `sphinx-build -W docs docs/_build/html`. Only Cora needs the network."""

import os
import sys
from pathlib import Path

import numpy.typing

import gatlab

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS / "_ext"))

project = "gatlab"
release = gatlab.__version__
extensions = ["breathe", "myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
extensions += ["command_help", "lesson_pages", "mathml", "run_doxygen"]
exclude_patterns = ["_build", "lessons/files", "**/.ipynb_checkpoints"]

nitpicky = True
# Links into other projects' docs would need their inventories, and so the network.
nitpick_ignore_regex = [
    ("py:.*", r"(collections|dataclasses|matplotlib|numpy|os|pathlib|torch|typing)\..*|Tensor"),
    ("cpp:identifier", r"std(::.*)?|CUstream_st|abi"),  # a namespace has no entry of its own
]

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
# Autodoc would spell this union out, and `autodoc_type_aliases` fails inside another union.
numpy.typing.ArrayLike = type("ArrayLike", (), {"__module__": "numpy.typing"})
napoleon_use_ivar = True
python_use_unqualified_type_names = True

breathe_projects = {"gatlab": str(DOCS / "_build" / "doxygen" / "xml")}
breathe_default_project = "gatlab"
breathe_default_members = ("members",)
breathe_domain_by_extension = {"h": "cpp"}
breathe_show_include = False  # each page names its headers
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "gatlab"
html_static_path = ["_static"]
html_css_files = ["gatlab.css"]
html_math_renderer = "mathml"
html_show_copyright = False
html_show_search_summary = False  # it fetches pages, which a browser refuses for a folder on disk
