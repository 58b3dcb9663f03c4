"""``gatlab cudnn install`` and ``gatlab cudnn warmup``."""

import argparse
import os
from pathlib import Path

import torch

from gatlab.backends.cudnn.discovery import TOOLKIT_PACKAGES, default_cuda
from gatlab.backends.cudnn.install import install
from gatlab.backends.cudnn.warmup import tasks, warm_up
from gatlab.bench.internal import DTYPES
from gatlab.cli._arguments import Commands, positive_int


def add_command(commands: Commands) -> None:
    parser = commands.add_parser("cudnn", help="set up the cuDNN backend")
    steps = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    text = "fetch cuDNN and its compiler into gatlab's own folder; torch's files stay as they are"
    fetch = steps.add_parser("install", help=text, description=text)
    fetch.add_argument(
        "--cuda",
        type=int,
        choices=sorted(TOOLKIT_PACKAGES),
        help="CUDA major version (default: torch's)",
    )
    fetch.add_argument(
        "--from",
        dest="wheels",
        type=Path,
        metavar="DIR",
        help="take the wheels from this folder, with no network",
    )
    fetch.add_argument("--force", action="store_true", help="replace a working installation")
    fetch.set_defaults(run=_run_install)

    text = "compile cuDNN's kernels now, in parallel, so that no first call has to"
    warmup = steps.add_parser("warmup", help=text, description=text)
    warmup.add_argument(
        "--dtype",
        nargs="+",
        choices=DTYPES,
        default=DTYPES,
        metavar="DTYPE",
        help=f"out of {', '.join(DTYPES)} (default: all)",
    )
    warmup.add_argument(
        "--int64",
        action="store_true",
        help="also the kernels for graphs of 2^31 nodes or edges and more",
    )
    warmup.add_argument(
        "--jobs",
        type=positive_int,
        metavar="N",
        help="processes (default: as cores and memory allow)",
    )
    warmup.set_defaults(run=_run_warmup)


def _run_install(arguments: argparse.Namespace) -> None:
    install(arguments.cuda or default_cuda(), arguments.wheels, arguments.force)
    if os.environ.get("GATLAB_CUDNN"):
        print("GATLAB_CUDNN is set and comes first. Unset it to use this installation.")
    print("Check it with `gatlab doctor`; compile its kernels with `gatlab cudnn warmup`.")


def _run_warmup(arguments: argparse.Namespace) -> None:
    dtypes = [getattr(torch, name) for name in dict.fromkeys(arguments.dtype)]
    index_dtypes = [torch.int32, torch.int64] if arguments.int64 else [torch.int32]
    warm_up(tasks(dtypes, index_dtypes), arguments.jobs)
    print("cuDNN's kernels are compiled. Programs on this account now start at once.")
