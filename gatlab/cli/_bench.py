"""``gatlab bench``."""

import argparse
import dataclasses
import sys
from pathlib import Path

import torch

from gatlab import bench
from gatlab.bench._contenders import known
from gatlab.bench._workloads import DTYPES, GRAPHS, OPS
from gatlab.cli._arguments import Commands, add_json_option, output_file, positive_int, publish

_FRESH = {"no": [False], "yes": [True], "both": [False, True]}


def add_command(commands: Commands) -> None:
    text = "time the backends and PyTorch Geometric, beside the speed of light"
    parser = commands.add_parser("bench", help=text, description=text)
    add = parser.add_argument
    add(
        "--graph",
        nargs="+",
        choices=GRAPHS,
        default=["quick"],
        metavar="NAME",
        help=f"out of {', '.join(GRAPHS)} (default: quick)",
    )
    add(
        "--shape",
        nargs="+",
        type=_shape,
        default=[(8, 8), (4, 64)],
        metavar="HxF",
        help="heads x width (default: 8x8 4x64)",
    )
    add(
        "--hub",
        nargs="+",
        type=positive_int,
        default=[],
        metavar="N",
        help="also run each graph with so many of its edges redirected into one node",
    )
    add("--op", nargs="+", choices=OPS, default=OPS, help="default: both")
    add("--dtype", nargs="+", choices=DTYPES, default=["float32"], help="default: float32")
    add(
        "--fresh",
        nargs="?",
        choices=_FRESH,
        const="yes",
        default="no",
        help="shuffle the edges, and build the graph and a dropout mask in every step",
    )
    add(
        "--only",
        nargs="+",
        choices=known(),
        metavar="NAME",
        help=f"out of {', '.join(known())} (default: all that can run, less the last two)",
    )
    add(
        "--inline-backward",
        action="store_true",
        help="run a GPU's backward pass on the calling thread, not on autograd's own",
    )
    add("--device", type=_device, help="cpu or cuda (default: cuda if there is a GPU)")
    add(
        "--trials",
        type=positive_int,
        default=5,
        metavar="N",
        help="turns per contender (default: 5)",
    )
    add_json_option(parser)
    add("--plot", type=_picture, metavar="FILE", help="draw it, as .png, .svg or .pdf")
    parser.set_defaults(run=_run)


def _shape(text: str) -> tuple[int, int]:
    heads, separator, width = text.lower().partition("x")
    if not separator:
        raise argparse.ArgumentTypeError(f"expected heads x width, as in 8x8, got {text!r}")
    return positive_int(heads), positive_int(width)


def _device(text: str) -> str:
    usable = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
    if text not in usable:
        raise argparse.ArgumentTypeError(f"this machine has {' and '.join(usable)}, not {text!r}")
    return text


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"expected a .png, .svg or .pdf file, got {text!r}")
    return output_file(text)


def _run(arguments: argparse.Namespace) -> int:
    graphs = []
    for graph in (GRAPHS[name] for name in arguments.graph):
        if max(arguments.hub, default=0) > graph.num_edges:
            print(
                f"gatlab: --hub exceeds the {graph.num_edges:,} edges of {graph.name}.",
                file=sys.stderr,
            )
            return 2
        graphs.append(graph)
        graphs += [
            dataclasses.replace(graph, name=f"{graph.name}+hub{edges}", hub_edges=edges)
            for edges in arguments.hub
        ]
    workloads = bench.suite(
        graphs, shapes=arguments.shape, ops=arguments.op, dtypes=arguments.dtype,
        fresh=_FRESH[arguments.fresh],
    )  # fmt: skip
    with torch.autograd.set_multithreading_enabled(not arguments.inline_backward):
        report = bench.run(
            workloads, device=arguments.device, contenders=arguments.only, trials=arguments.trials
        )
    publish(report, arguments)
    if arguments.plot is not None:
        from gatlab.viz._benchmark import save_benchmark

        save_benchmark(report, arguments.plot)
    if any(case.disagreed for case in report.cases):
        print("gatlab: some results disagree, so they were not timed.", file=sys.stderr)
        return 1
    return 0
