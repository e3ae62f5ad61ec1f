"""Commands against abuse, and for finding what the catalog lacks."""

import argparse
import re
from dataclasses import replace
from datetime import UTC, datetime
from uuid import UUID

from gpucombo.wording import counted
from gpucombo_server.cli.common import Commands, command, opened, positive, print_table, tracked
from gpucombo_server.evidence.calendar import to_datetime, to_micros
from gpucombo_server.services import Services
from gpucombo_server.services.callers import SHORTEST_KEY, owner_of, parse_address
from gpucombo_server.services.errors import InvalidError
from gpucombo_server.services.reports import moderation
from gpucombo_server.store.reports import Selection


def add_commands(commands: Commands) -> None:
    for name, run in (("quarantine", quarantine), ("restore", restore)):
        parser = command(commands, name, run)
        parser.add_argument("--report", metavar="ID", type=UUID)
        _add_key(parser)
        parser.add_argument("--network", help="any address in it, or its hash as `senders` shows it")
        parser.add_argument(
            "--since", metavar="TIME", type=moment, help="received at or after; ISO 8601, UTC by default"
        )
        parser.add_argument("--until", metavar="TIME", type=moment, help="received before")
        parser.add_argument("--dry-run", action="store_true", help="count them, and change nothing")

    parser = command(commands, "trust", trust)
    _add_key(parser)
    parser.add_argument("--remove", action="store_true", help="stop trusting it")

    parser = command(commands, "senders", senders)
    parser.add_argument("combination", help="its key, as /api/v1/combos gives it")
    for listing in (parser, command(commands, "review", review)):
        listing.add_argument("--limit", metavar="N", type=positive, default=20, help="rows in a list (20)")


def moment(text: str) -> int:
    parsed = datetime.fromisoformat(text)
    return to_micros(parsed.replace(tzinfo=parsed.tzinfo or UTC))


def quarantine(arguments: argparse.Namespace) -> None:
    """Set aside the reports that meet all the conditions given. They are kept, and count nowhere."""
    _set_quarantine(arguments, quarantined=True)


def restore(arguments: argparse.Namespace) -> None:
    """Let quarantined reports count again."""
    _set_quarantine(arguments, quarantined=False)


def trust(arguments: argparse.Namespace) -> None:
    """Exempt a key from the network cap. Without a key, list those that are."""
    if arguments.remove and not arguments.owner:
        raise InvalidError("--remove needs --key or --owner")
    with opened(arguments) as services:
        if not (owner := arguments.owner):
            print_table("Trusted keys", ["owner"], [[owner] for owner in moderation.trusted_owners(services)])
            return
        changed = moderation.set_trust(services, owner, trusted=not arguments.remove)
    print(f"{owner} {'is now' if changed else 'was already'} {'not ' if arguments.remove else ''}trusted.")


def senders(arguments: argparse.Namespace) -> None:
    """Show the networks behind a combination's votes."""
    with opened(arguments) as services:
        found = moderation.senders(services, arguments.combination, arguments.limit)
    rows = [
        (network or "not capped", keys, total, *(f"{to_datetime(at):%Y-%m-%dT%H:%M:%S}" for at in (first, last)), owner)
        for network, keys, total, first, last, owner in found
    ]
    print_table(arguments.combination, ("network", "keys", "reports", "first", "last", "one owner"), rows)


def review(arguments: argparse.Namespace) -> None:
    """List unknown GPUs, unexplained errors, and the catalog's rules that the crowd contradicts."""
    with opened(arguments) as services:
        found, title_of = moderation.review(services, arguments.limit), services.engine.table.title_of
    print_table("GPUs that the catalog lacks", ("as uploaded (compute capability)", "keys"), found.unlisted_gpus)
    print_table(
        "Unexplained errors",
        ("signature", "unexplained", "title"),
        [(error.name, error.family("cause")["unexplained"], title_of(error.name) or "") for error in found.unexplained],
    )
    print_table(
        "Rules that the crowd contradicts",
        ("rule", "combination", "passed", "failed"),
        [(tally.parts.rule, tally.name, tally.count("passed"), tally.count("failed")) for tally in found.contradicted],
    )


def _add_key(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    # Checked, because an unset shell variable would otherwise widen a choice to everyone.
    group.add_argument("--key", dest="owner", metavar="KEY", type=_owner_of_key, help="an installation's key")
    group.add_argument("--owner", metavar="HASH", type=_owner, help="its hash, as `senders` and exports show it")


def _owner_of_key(text: str) -> str:
    if len(text.strip()) < SHORTEST_KEY:
        raise argparse.ArgumentTypeError(f"should be a key of {SHORTEST_KEY} or more characters")
    return owner_of(text.strip())


def _owner(text: str) -> str:
    if not re.fullmatch(r"(?:shared-|imported-)?[0-9a-f]{32}", text):
        raise argparse.ArgumentTypeError("should be a hash, as `senders` and exports show it")
    return text


def _network(services: Services, text: str | None) -> str | None:
    if text is None or re.fullmatch(r"[0-9a-f]{24}", text):
        return text
    host, _, prefix = text.partition("/")
    if (address := parse_address(host)) and prefix in ("", "24" if address.version == 4 else "48"):
        return services.networks.hash_of(address)
    raise InvalidError("--network should be an address, a /24, an IPv6 /48, or a network's hash")


def _set_quarantine(arguments: argparse.Namespace, *, quarantined: bool) -> None:
    with opened(arguments) as services:
        selection = Selection(
            owner=arguments.owner,
            id=str(arguments.report) if arguments.report else None,
            network=_network(services, arguments.network),
            since=arguments.since,
            until=arguments.until,
        )
        if selection == Selection():
            raise InvalidError("say which reports: --report, --key, --owner, --network, --since or --until")
        total = moderation.count(services, replace(selection, quarantined=not quarantined))
        if not arguments.dry_run:
            batches = moderation.set_quarantine(services, selection, quarantined=quarantined)
            total = sum(tracked(batches, "Recounting", total, size=int))
    verb = "quarantine" if quarantined else "restore"
    print(f"{f'Would {verb}' if arguments.dry_run else f'{verb.title()}d'} {counted(total, 'report')}.")
