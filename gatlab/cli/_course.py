"""``gatlab course``. Each command imports late, so that the others do not wait for it."""

import argparse
import importlib.util
import secrets
import shlex
from collections.abc import Collection
from pathlib import Path

from gatlab.cli._arguments import Commands, folder, positive_int


def add_command(commands: Commands) -> None:
    parser = commands.add_parser("course", help="tools for instructors")
    steps = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for add in (_add_export, _add_new, _add_report, _add_quiz):
        step = add(steps)
        step.set_defaults(refuse=step.error)


def _add_lessons(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--lessons", nargs="+", type=positive_int, metavar="N", help=f"default: {default}"
    )


def _check_lessons(arguments: argparse.Namespace, known: Collection[int]) -> None:
    if unknown := sorted(set(arguments.lessons or ()) - set(known)):
        arguments.refuse(f"--lessons takes {' '.join(map(str, known))}, and not {unknown[0]}")


def _add_export(steps: Commands) -> argparse.ArgumentParser:
    text = "write lessons as an nbgrader course, or add them to one"
    epilog = "Assignments and grades that are there already stay as they are."
    parser = steps.add_parser("export", help=text, description=text, epilog=epilog)
    parser.add_argument("folder", type=folder, metavar="DIR", help="a new folder, or a course")
    _add_lessons(parser, "all")
    parser.add_argument(
        "--code-only", action="store_true", help="without the questions that you grade by hand"
    )
    parser.set_defaults(run=_run_export)
    return parser


def _run_export(arguments: argparse.Namespace) -> None:
    from gatlab.course.classroom.internal import (
        CONFIG_NAME,
        export_course,
        graded_lessons,
        upgrade_course,
    )

    _check_lessons(arguments, graded_lessons())
    config = arguments.folder / CONFIG_NAME
    before = config.read_bytes() if config.is_file() else None
    points = export_course(arguments.folder, arguments.lessons, not arguments.code_only)
    new = {name: total for name, total in points.items() if total is not None}
    print(f"Wrote {len(new)} assignment{'s' * (len(new) != 1)}, {sum(new.values())} points in all:")
    for name, total in points.items():
        print(f"  {name}: " + ("was there, and is kept" if total is None else f"{total} points"))
    for path in upgrade_course(arguments.folder):
        print(f"Updated one line of the lesson's own code in {path}. No graded cell changed.")
    if before not in (None, config.read_bytes()):
        print(f"Added gatlab's grading steps to the end of {CONFIG_NAME}.")
    if new:
        print(_next_step(arguments.folder, min(new)))
    print("The solutions are public, and grading runs students' code: see the instructor's guide.")


def _next_step(course: Path, name: str) -> str:
    return f"Next: cd {shlex.quote(str(course))} && nbgrader generate_assignment {name}"


def _add_new(steps: Commands) -> argparse.ArgumentParser:
    text = "start an assignment of your own, from a small one that works"
    parser = steps.add_parser("new", help=text, description=text)
    parser.add_argument("folder", type=folder, metavar="DIR", help="a new folder, or a course")
    parser.add_argument("name", metavar="NAME", help="of the assignment")
    parser.set_defaults(run=_run_new)
    return parser


def _run_new(arguments: argparse.Namespace) -> None:
    from gatlab.course.classroom.internal import add_own_assignment, is_assignment_name

    name = arguments.name
    if not is_assignment_name(name):
        arguments.refuse(f"NAME may hold letters, digits, _ and -, and got {name!r}")
    add_own_assignment(arguments.folder, name)
    print(f"Rewrite {name}.ipynb and exercises.py, in {arguments.folder / 'source' / name}.")
    print(_next_step(arguments.folder, name))


def _add_report(steps: Commands) -> argparse.ArgumentParser:
    text = "show each exercise's pass rate, and the commonest mistakes with who made them"
    parser = steps.add_parser("report", help=text, description=text)
    parser.add_argument("folder", type=folder, metavar="DIR", help="a course that is autograded")
    parser.add_argument("--assignments", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument(
        "-o", "--output", type=folder, metavar="FOLDER", help="for the files (default: DIR/report)"
    )
    parser.set_defaults(run=_run_report)
    return parser


def _run_report(arguments: argparse.Namespace) -> None:
    from gatlab.course.classroom.internal import as_table, read_results, save_report

    if importlib.util.find_spec("nbgrader") is None:
        arguments.refuse("the grades are nbgrader's, which is missing: pip install nbgrader")
    results = read_results(arguments.folder, arguments.assignments)
    print(as_table(results))
    target = arguments.output or arguments.folder / "report"
    paths = save_report(results, arguments.folder.resolve().name, target)
    print(f"\nWrote {', '.join(path.name for path in paths)} to {target}.")


def _add_quiz(steps: Commands) -> argparse.ArgumentParser:
    text = "write pencil problems that differ for each student, and their key"
    parser = steps.add_parser("quiz", help=text, description=text)
    parser.add_argument("--seed", help="a secret word or number (default: a new one, on the key)")
    who = parser.add_mutually_exclusive_group()
    who.add_argument("--students", nargs="+", metavar="NAME")
    who.add_argument("--roster", type=Path, metavar="FILE", help="a name per line, or a CSV file")
    who.add_argument(
        "--count", type=positive_int, default=1, help="numbered sheets (default: %(default)s)"
    )
    _add_lessons(parser, "1 2 4 7 9, which have a problem each")
    parser.add_argument(
        "-o", "--output", type=folder, default="quiz", metavar="FOLDER", help="default: %(default)s"
    )
    parser.set_defaults(run=_run_quiz)
    return parser


def _run_quiz(arguments: argparse.Namespace) -> None:
    from gatlab.course.classroom.internal import (
        PROBLEMS,
        check_names,
        quiz_pages,
        read_roster,
        seed_line,
    )

    _check_lessons(arguments, PROBLEMS)
    names = arguments.students or [f"Sheet {number + 1}" for number in range(arguments.count)]
    try:
        names = read_roster(arguments.roster.expanduser()) if arguments.roster else names
        check_names(names)
    except ValueError as error:
        arguments.refuse(str(error))
    seed = arguments.seed or secrets.token_hex(8)
    sheets, key = arguments.output / "quiz.html", arguments.output / "key.html"
    if key.exists() and seed_line(seed) not in key.read_text("utf-8"):  # nothing else has its seed
        raise FileExistsError(f"{key} is the key to another quiz. Name another folder with -o.")
    arguments.output.mkdir(parents=True, exist_ok=True)
    pages = quiz_pages(names, seed, arguments.lessons or list(PROBLEMS))
    for path, page in zip((sheets, key), pages, strict=True):
        path.write_text(page, "utf-8")
    print(f"Wrote {len(names)} sheet{'s' * (len(names) != 1)} to {sheets}.")
    print(f"Print it from a browser. Keep {key} and the seed {seed} to yourself.")
