"""Commands that move reports in and out, and that derive the figures again."""

import argparse
import gzip
import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO, get_args

from gpucombo.text import decode
from gpucombo.wording import counted
from gpucombo_server.cli.common import Commands, command, complain, opened, positive, print_table, tracked
from gpucombo_server.engine.model.combination import Group
from gpucombo_server.services import Services
from gpucombo_server.services.errors import InvalidError
from gpucombo_server.services.maintenance import past_retention
from gpucombo_server.services.reports import bug_reports, exports, importing, moderation, reprocessing, rescrubbing
from gpucombo_server.services.stats import aggregates
from gpucombo_server.store.reports import Selection

_PIPE = Path("-")


def add_commands(commands: Commands) -> None:
    parser = command(commands, "import", import_)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("path", nargs="?", type=Path, help="an export, JSON, JSON Lines, a folder of texts, or -")
    source.add_argument("--starter-set", action="store_true", default=None, help="the shipped bug reports")

    parser = command(commands, "export", export)
    parser.add_argument("file", nargs="?", type=Path, help="standard output without it")
    parser.add_argument("--aggregates", choices=("csv", "json"), help="the public figures instead")
    parser.add_argument("--group-by", choices=get_args(Group), help="with --aggregates")

    parser = command(commands, "reprocess", reprocess)
    parser.add_argument("--dry-run", action="store_true", help="show what would change, and change nothing")

    parser = command(commands, "rescrub", rescrub)
    parser.add_argument("--dry-run", action="store_true", help="count what would change, and change nothing")

    parser = command(commands, "recount", recount)
    parser.add_argument("--from-scratch", action="store_true", help="drop the figures first; they fill up as it runs")

    parser = command(commands, "prune", prune)
    parser.add_argument("--older-than", metavar="DAYS", type=positive, required=True)
    parser.add_argument("--dry-run", action="store_true", help="count them, and delete nothing")


def import_(arguments: argparse.Namespace) -> None:
    """Import an export of another database, or public bug reports."""
    path: Path | None = arguments.path
    if path is not None and path != _PIPE and not path.exists():
        raise InvalidError(f"there is no {path}")
    with opened(arguments, create=True) as services:
        if path is None:
            print(f"Imported {counted(importing.load_starter_set(services), 'report')}.")
        elif path.is_dir():
            _report(importing.import_reports(services, bug_reports.find_in_folder(path)))
        else:
            with _input(path) as file:
                _import_file(services, file, path.name)


def _import_file(services: Services, file: io.BufferedIOBase, name: str) -> None:
    first = file.readline()
    if exports.is_export(first):  # As it was written. It may be gigabytes, so it is read line by line.
        _report(exports.restore(services, chain([first], file)), may_be_empty=True)
        return
    text = decode(first + file.read()).lstrip("\ufeff")
    if exports.is_export(text.lstrip().partition("\n")[0].partition("\r")[0]):
        _report(exports.restore(services, re.split(r"\r\n?|\n", text)), may_be_empty=True)
    elif exports.resembles_export(text):
        raise InvalidError(
            f"{name} seems to be an export that was edited or reformatted. Its first line should be the header, with "
            f'"format": "{exports.FORMAT}", and each report should have one line. Nothing was imported'
        )
    else:
        _report(importing.import_reports(services, bug_reports.find(text, name)))


def export(arguments: argparse.Namespace) -> None:
    """Write everything as JSON Lines, or the public aggregates."""
    if arguments.group_by and not arguments.aggregates:
        raise InvalidError("--group-by needs --aggregates")
    with opened(arguments) as services, _output(arguments.file, private=not arguments.aggregates) as output:
        if arguments.aggregates:
            pages = tracked(services.listings.all_combos(arguments.group_by), "Exporting", size=len)
            write = aggregates.as_csv if arguments.aggregates == "csv" else aggregates.as_json
            output.writelines(text.encode() for text in write(pages))
        else:
            output.writelines(tracked(exports.export(services), "Exporting", moderation.count(services, Selection())))


def reprocess(arguments: argparse.Namespace) -> None:
    """Take the reports that older rules judged through today's. It can be stopped and run again."""
    with opened(arguments) as services:
        total, changed, changes = moderation.count(services, reprocessing.outdated(services)), 0, Counter[str]()
        batches = reprocessing.reprocess(services, dry_run=arguments.dry_run)
        for batch in tracked(batches, "Reprocessing", total, lambda batch: batch.reports):
            changed += batch.changed
            changes += batch.changes
    if changes:
        title = f"The commonest 50 of {len(changes):,} changes" if len(changes) > 50 else "Changes"
        print_table(title, ("reports", "change"), [(number, change) for change, number in changes.most_common(50)])
    outcome = "would change. Nothing was written" if arguments.dry_run else "changed"
    print(f"{counted(total, 'report')} had been judged by other rules; {changed:,} {outcome}.")


def rescrub(arguments: argparse.Namespace) -> None:
    """Take out of the stored reports whatever an upload would lose today. It cannot be undone."""
    with opened(arguments) as services:
        total, changed = moderation.count(services, Selection()), 0
        batches = rescrubbing.rescrub(services, dry_run=arguments.dry_run)
        for batch in tracked(batches, "Scrubbing", total, lambda batch: batch.reports):
            changed += batch.changed
            for report_id in batch.unreadable:
                complain(f"report {report_id} cannot be read by this release, and is left as it was")
    outcome = "would change. Nothing was written" if arguments.dry_run else "changed"
    print(f"Of {counted(total, 'report')}, {changed:,} {outcome}.")


def recount(arguments: argparse.Namespace) -> None:
    """Count every installation again, as after widening the evidence window."""
    with opened(arguments) as services:
        total = services.counter.ask_for_recount(from_scratch=arguments.from_scratch)
        for _ in tracked(iter(services.counter.count, 0), "Counting", total, size=int):
            pass
    print("The figures are up to date.")


def prune(arguments: argparse.Namespace) -> None:
    """Delete the uploads and shared pastes that were received more than so many days ago."""
    with opened(arguments) as services:
        selections = past_retention(arguments.older_than)
        total = sum(moderation.count(services, selection) for selection in selections)
        if not arguments.dry_run:
            total = sum(tracked(chain(*map(services.reports.erasing, selections)), "Deleting", total, size=int))
    print(f"{'Would delete' if arguments.dry_run else 'Deleted'} {counted(total, 'report')}.")


def _report(results: Iterable[exports.Taken], *, may_be_empty: bool = False) -> None:
    outcomes = Counter[str]()
    for result in tracked(results, "Importing"):
        outcomes[result.outcome] += 1
        if result.message:
            complain(f"skipped {result.message}" if result.outcome == "skipped" else result.message)
    imported, known, skipped = (outcomes[outcome] for outcome in ("imported", "known", "skipped"))
    print(f"Imported {counted(imported, 'report')}; {known:,} already there; {skipped:,} skipped.")
    if not (imported or known or may_be_empty):
        raise InvalidError("nothing in it could be imported")


@contextmanager
def _input(path: Path) -> Iterator[io.BufferedIOBase]:
    with open(sys.stdin.fileno() if path == _PIPE else path, "rb", closefd=path != _PIPE) as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(b"\x1f\x8b") else file
        except (EOFError, zlib.error) as error:
            raise InvalidError(f"{path} is a damaged gzip file: {error}") from None


@contextmanager
def _output(path: Path | None, *, private: bool) -> Iterator[BinaryIO]:
    """A file appears whole or not at all, so that a failed export never replaces a good one."""
    if path is None or path == _PIPE:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    elif not path.parent.is_dir():
        raise InvalidError(f"there is no folder {path.parent}")
    else:
        partial = path.with_name(f"{path.name}.{os.getpid()}.part")
        try:
            partial.touch(0o600 if private else 0o666)
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
