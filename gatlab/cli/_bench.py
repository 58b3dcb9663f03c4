"""``gatlab bench``."""

import argparse
import dataclasses
import sys
from pathlib import Path

import torch

from gatlab import bench
from gatlab.bench.internal import ALL_OPS, DTYPES, GRAPHS, MODELS, OPS, known_contenders
from gatlab.cli._arguments import Commands, add_json_option, output_file, positive_int, publish

_FRESH = {"no": [False], "yes": [True], "both": [False, True]}
# Of the options that describe one operation.
_DEFAULTS = {
    "graph": ["quick"], "shape": [(8, 8), (4, 64)], "hub": [], "dtype": ["float32"], "fresh": "no",
}  # fmt: skip


def add_command(commands: Commands) -> None:
    text = "time the backends and PyTorch Geometric, beside the speed of light"
    parser = commands.add_parser("bench", help=text, description=text)
    add = parser.add_argument
    add(
        "--model",
        nargs="*",
        choices=MODELS,
        metavar="NAME",
        help="time whole training steps of these models in place of the operation, out of "
        f"{', '.join(MODELS)} (default: all)",
    )
    add(
        "--graph",
        nargs="+",
        choices=GRAPHS,
        default=_DEFAULTS["graph"],
        metavar="NAME",
        help=f"out of {', '.join(GRAPHS)} (default: quick)",
    )
    add(
        "--shape",
        nargs="+",
        type=_shape,
        default=_DEFAULTS["shape"],
        metavar="HxF",
        help="heads x width (default: 8x8 4x64)",
    )
    add(
        "--hub",
        nargs="+",
        type=positive_int,
        default=_DEFAULTS["hub"],
        metavar="N",
        help="also run each graph with so many of its edges redirected into one node",
    )
    add(
        "--op",
        nargs="+",
        choices=ALL_OPS,
        default=OPS,
        help="simple is the dot product of mha_simple (default: gat gat_v2)",
    )
    add("--dtype", nargs="+", choices=DTYPES, default=_DEFAULTS["dtype"], help="default: float32")
    add(
        "--fresh",
        nargs="?",
        choices=_FRESH,
        const="yes",
        default=_DEFAULTS["fresh"],
        help="shuffle the edges, build the graph in every step, and apply dropout",
    )
    add(
        "--only",
        nargs="+",
        choices=known_contenders(),
        metavar="NAME",
        help=f"out of {', '.join(known_contenders())} "
        "(default: the backends that can run, pyg and pyg-compiled; with --model, the fastest "
        "backend and pyg)",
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


def _operations(arguments: argparse.Namespace) -> list[bench.Workload]:
    graphs = []
    for graph in (GRAPHS[name] for name in arguments.graph):
        if max(arguments.hub, default=0) > graph.num_edges:
            raise ValueError(f"--hub exceeds the {graph.num_edges:,} edges of {graph.name}.")
        graphs.append(graph)
        graphs += [
            dataclasses.replace(graph, name=f"{graph.name}+hub{edges}", hub_edges=edges)
            for edges in arguments.hub
        ]
    return bench.suite(
        graphs, shapes=arguments.shape, ops=arguments.op, dtypes=arguments.dtype,
        fresh=_FRESH[arguments.fresh],
    )  # fmt: skip


def _trainings(arguments: argparse.Namespace, on_cpu: bool) -> list[bench.Training]:
    for name, default in _DEFAULTS.items():
        if getattr(arguments, name) != default:
            raise ValueError(
                f"--{name} describes one operation, so it does not go with --model. For a model of "
                "your own, see gatlab.bench.Training."
            )
    return bench.training_suite(arguments.model or None, ops=arguments.op, laptop=on_cpu)


def _run(arguments: argparse.Namespace) -> int:
    whole, contenders = arguments.model is not None, arguments.only
    on_cpu = arguments.device == "cpu" or not torch.cuda.is_available()
    try:
        workloads = _trainings(arguments, on_cpu) if whole else _operations(arguments)
    except ValueError as error:
        print(f"gatlab: {error}", file=sys.stderr)
        return 2
    if whole and contenders is None:
        contenders = ["cpu" if on_cpu else "triton", "pyg"]
    with torch.autograd.set_multithreading_enabled(not arguments.inline_backward):
        report = bench.run(
            workloads, device=arguments.device, contenders=contenders, trials=arguments.trials
        )
    publish(report, arguments)
    if arguments.plot is not None:
        from gatlab.viz.internal import save_benchmark

        save_benchmark(report, arguments.plot)
    if any(case.disagreed for case in report.cases):
        print("gatlab: some results disagree, so they were not timed.", file=sys.stderr)
        return 1
    return 0
