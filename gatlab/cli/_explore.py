"""``gatlab explore``."""

import argparse
import sys
from pathlib import Path

from gatlab.cli._arguments import Commands, positive_int

_DATA_SETS = ("karate", "les_miserables", "davis", "attention_task", "cora", "citeseer")


def add_command(commands: Commands) -> None:
    text = "train a small model on a graph, and write a page that shows its attention"
    parser = commands.add_parser("explore", help=text, description=text)
    add = parser.add_argument
    add("graph", metavar="SOURCE", help=f"an edge list, or one of {', '.join(_DATA_SETS)}")
    add("-o", "--output", type=Path, metavar="FILE", help="default: SOURCE's name, with .html")
    add("--model", choices=("gat", "gatv2"), default="gatv2", help="default: gatv2")
    add("--epochs", type=positive_int, default=100, metavar="N", help="default: 100")
    add("--seed", type=_seed, default=0, metavar="N", help="default: 0")
    add("--start", metavar="NAME", help="the node to show first")

    group = parser.add_argument_group("an edge list", "By default worked out from the file.")
    add = group.add_argument
    add("--undirected", action="store_true", default=None, help="add each edge's reverse")
    add("--header", action=argparse.BooleanOptionalAction, help="whether row 1 names the columns")
    add("--source", metavar="COLUMN", help="where edges start")
    add("--target", metavar="COLUMN", help="where they lead")
    add("--separator", metavar="CHARACTER", help="what is between the columns")
    add("--skip-lines", type=positive_int, metavar="N", help="lines to ignore at the top")
    add("--encoding", metavar="CODEC", help="of both files")

    group = parser.add_argument_group("a node table", "Without labels, links are predicted.")
    add = group.add_argument
    add("--nodes", metavar="FILE", help="a row per node: its name, features and class")
    add("--label", metavar="COLUMN", help="the classes to predict")
    add("--node", metavar="COLUMN", help="the nodes' names")
    add("--features", nargs="*", metavar="COLUMN", help="default: all other numbers")
    add("--unlabelled", nargs="*", metavar="TEXT", help="what stands for no class")
    add("--missing", type=float, metavar="NUMBER", help="what replaces an empty feature")
    add("--add-unlisted", action="store_true", default=None, help="accept nodes that it lacks")
    parser.set_defaults(run=_run)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"expected a whole number below 2^32, got {text!r}")
    return int(text)


def _run(arguments: argparse.Namespace) -> int:
    # Not at the top: the other commands should not wait for matplotlib.
    from gatlab.cli import _explore_files as files
    from gatlab.cli._explore_page import write_page

    try:
        output = files.checked_output(arguments.output, arguments.graph)
        dataset = files.load(arguments.graph, _DATA_SETS, vars(arguments))
        summary = write_page(
            dataset, output, model=arguments.model, epochs=arguments.epochs, seed=arguments.seed,
            start=arguments.start,
        )  # fmt: skip
    except (ValueError, FloatingPointError) as error:
        print(f"gatlab: {error}", file=sys.stderr)
        return 1
    print(
        f"{summary}\nWrote {output} ({output.stat().st_size / 1e6:.1f} MB). Open it in a browser."
    )
    return 0
