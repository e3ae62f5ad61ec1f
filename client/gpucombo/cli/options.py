"""The command line's grammar."""

from __future__ import annotations

import argparse
from pathlib import Path
from uuid import UUID

from gpucombo.probe import VERSION
from gpucombo.probe.options import add_probe_options, seconds

LOOKUP_FIELDS = {
    "driver": "the NVIDIA driver, such as 535.54.03",
    "framework": "pytorch, tensorflow or jax",
    "framework_version": "such as 2.1.0 or 2.1.0+cu118",
    "cuda": "the CUDA that the framework was built with",
    "cudnn": "the build's own cuDNN",
    "python": "such as 3.10",
    "os": "linux, windows or macos",
    "arch": "x86_64 or aarch64",
}
LOOKUP_LISTS = {
    "gpu": "its name; repeat it for several models",
    "package": "what is installed, such as vllm==0.8.5; repeatable",
    "require": "what is wanted, such as flash-attn or torch<2.6; repeatable",
}
_COMMANDS = {
    "check": "test this machine and explain the result (the default)",
    "run": "run a command, and explain it if it dies of a GPU error",
    "fix": "try repairs beside the environment, and apply the one that makes a command or the check pass",
    "diagnose": "explain a log, a paste or a saved report; stores nothing",
    "lookup": "ask about any machine; needs no GPU",
    "plan": "say whether a project's files will work on some machines, before anything is installed",
    "mcp": "serve an assistant these commands as tools, by the Model Context Protocol on standard input and output",
    "upload": "upload a saved report, or those waiting in the spool",
    "reports": "list what this installation uploaded",
    "machines": "list the machines that upload with this installation's key, those in trouble first",
    "forget": "delete one uploaded report, or all of them",
    "update": "take a server's catalog, for the answers that need no server",
}
_MORE_FORMATS = {
    "lookup": ("requirements",),
    "machines": ("csv",),
    "check": ("brief", "prometheus"),
    "diagnose": ("brief",),
    "run": ("brief",),
}
_MAKE_A_REPORT = ("check", "run", "fix", "upload", "mcp")
_TAKE_A_VALUE = ("--server", "--format", "--python", "--framework", "--timeout", "--label", "--try", "--project")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="gpucombo",
        description="Says why a GPU, driver, CUDA and cuDNN combination fails, and what to install instead.",
        epilog="Exit status: 0 fine, 1 broken, 2 gpucombo itself failed, 3 cannot tell. "
        "`run` keeps the command's own. `gpucombo COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action="version", version=f"gpucombo {VERSION}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands = {
        name: subparsers.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for name, purpose in _COMMANDS.items()
    }
    add_probe_options(commands["check"])
    for name in ("run", "fix"):
        add_probe_options(commands[name])
        commands[name].add_argument("job", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    _add_fix_options(commands["fix"])
    commands["diagnose"].add_argument("file", metavar="FILE", help="- reads standard input")
    commands["diagnose"].add_argument(
        "--project", type=Path, metavar="DIR", help="keep the advice within this project's constraints and installer"
    )
    commands["upload"].add_argument(
        "file", metavar="FILE", nargs="?", help="from gpucombo-probe.pyz; - reads standard input"
    )
    commands["update"].add_argument("file", metavar="FILE", nargs="?", help="a saved /api/v1/snapshot")
    commands["forget"].add_argument("id", metavar="ID", nargs="?", type=UUID, help="as `gpucombo reports` lists it")
    for field, meaning in LOOKUP_LISTS.items():
        commands["lookup"].add_argument(f"--{field}", action="append", help=meaning)
    for field, meaning in LOOKUP_FIELDS.items():
        spellings = dict.fromkeys((f"--{field.replace('_', '-')}", f"--{field}"))
        commands["lookup"].add_argument(*spellings, help=meaning)
    _add_plan_options(commands["plan"])
    for name in ("check", "run", "diagnose", "lookup", "upload"):
        commands[name].add_argument(
            "-v", "--verbose", action="store_true", help="also the other causes' steps, and what the answer rests on"
        )
    for name, command in commands.items():
        _add_common_options(command, name)

    options = parser.parse_args(_command_first(arguments))
    options.arguments = arguments
    if options.command in ("run", "fix"):
        options.job = options.job[1:] if options.job[:1] == ["--"] else options.job
    if options.command == "run" and not options.job:
        commands["run"].error("name the command to run: gpucombo run -- python train.py")
    if options.command == "fix" and options.undo and (options.tries or options.dry_run):
        commands["fix"].error("--undo goes with neither --try nor --dry-run")
    return options


def _add_fix_options(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 it passes now, 1 it still fails and nothing changed, 2 gpucombo itself failed, "
        "3 nothing was tried, 130 it was interrupted."
    )
    parser.add_argument("--yes", action="store_true", help="try and apply without asking")
    parser.add_argument("--dry-run", action="store_true", help="reproduce the failure, and only list the candidates")
    parser.add_argument("--no-apply", action="store_true", help="try them in a copy, and leave the environment alone")
    parser.add_argument("--undo", action="store_true", help="take back the latest repair")
    parser.add_argument(
        "--try", action="append", dest="tries", metavar="WHAT", help="a requirement, or NAME=VALUE; repeatable"
    )
    parser.add_argument(
        "--attempts", type=int, choices=range(1, 21), default=8, metavar="N", help="at most (default: %(default)s)"
    )
    parser.add_argument(
        "--run-for",
        type=seconds,
        metavar="SECONDS",
        help="after which a command that still runs is past its failure "
        "(default: three times what it took to fail, and at least a minute more)",
    )


def _add_plan_options(parser: argparse.ArgumentParser) -> None:
    kinds = "requirements.txt, pyproject.toml, uv.lock, pylock.toml, poetry.lock, environment.yml or a Dockerfile"
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="*",
        help=f"{kinds}; - reads standard input. With none, only --machines' drivers are judged",
    )
    targets = parser.add_argument_group("targets", "With neither --gpu nor --machines, this machine.")
    either = targets.add_mutually_exclusive_group()
    either.add_argument("--gpu", action="append", help="its name; repeat it for several targets")
    either.add_argument(
        "--machines",
        action="append",
        metavar="CSV",
        help="as `nvidia-smi --query-gpu` gives it, with a node column; repeatable",
    )
    targets.add_argument("--driver", help="such as 535.54.03; beside --machines, the one that they would move to")
    for field in ("python", "os", "arch"):
        targets.add_argument(f"--{field}", help=LOOKUP_FIELDS[field])
    parser.add_argument("--installer", choices=("pip", "uv"), help="what installs a requirements file (default: pip)")
    parser.add_argument("--extra", action="append", help="an extra or dependency group that is installed; repeatable")
    parser.add_argument("--build-arg", action="append", metavar="NAME=VALUE", help="as for `docker build`")
    parser.add_argument("--stage", help="the Dockerfile's stage that is run (default: the last)")
    parser.add_argument("--offline", action="store_true", help="ask no package index, and go by the catalog alone")
    parser.add_argument("--write", action="store_true", help="apply the fix to the files, and show the diff")


def _add_common_options(parser: argparse.ArgumentParser, command: str) -> None:
    usual = "default: GPUCOMBO_SERVER. With neither, nothing is sent"
    for_a_plan = "without it, the full distribution plans by itself, and the thin client asks GPUCOMBO_SERVER"
    parser.add_argument("--server", metavar="URL", help=for_a_plan if command == "plan" else usual)
    formats = ("text", "json", "markdown", *_MORE_FORMATS.get(command, ()))
    parser.add_argument("--format", choices=formats, default="text")
    parser.set_defaults(formats=formats)
    # Every command takes them, so that a script can pass them to any.
    meanings = ("store the report without asking", "store nothing")
    yes, no = meanings if command in _MAKE_A_REPORT else (argparse.SUPPRESS, argparse.SUPPRESS)
    consent = parser.add_mutually_exclusive_group() if command in _MAKE_A_REPORT else parser
    consent.add_argument("--upload", action="store_const", const=True, help=yes)
    consent.add_argument("--no-upload", action="store_const", const=False, dest="upload", help=no)


def _command_first(arguments: list[str]) -> list[str]:
    """Options may come before the command, and the command may be left out."""
    if arguments[:1] in (["-h"], ["--help"], ["--version"]):
        return arguments
    for index, word in enumerate(arguments):
        if not word.startswith("-") and not (index and arguments[index - 1] in _TAKE_A_VALUE):
            return [word, *arguments[:index], *arguments[index + 1 :]]
    return ["check", *arguments]
