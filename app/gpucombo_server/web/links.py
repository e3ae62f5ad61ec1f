"""Addresses that give an answer again. They hold catalog names and version numbers, and nothing is stored for them."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.readers.case import UNLISTED, Case, public_gpu_name, public_packages, public_releases
from gpucombo_server.engine.schemas.fingerprint import Setup
from gpucombo_server.engine.schemas.lookup import Lookup
from gpucombo_server.services.errors import InvalidError

_DEEPEST = 4
_SUM = "sum"


def case_query(case: Case) -> dict[str, str]:
    """Readable, so that people see what they hand out: gpus.0.name=A100&errors.0.signature=no-kernel-image."""
    facts = dict(_flattened(case.model_dump(mode="json", exclude_defaults=True), ()))
    # The sum goes first, where a link that is cut short still has it.
    return {_SUM: _sum_of(facts), **facts} if facts else {}


def case_of(query: Iterable[tuple[str, str]]) -> Case:
    """Raises ValidationError, or InvalidError for one that was cut short."""
    stated = dict(query)
    facts = {path: value for path, value in stated.items() if path.partition(".")[0] in Case.model_fields}
    if stated.get(_SUM, _sum_of(facts)) != _sum_of(facts):
        raise InvalidError("This link is damaged. It may have been cut short when it was copied.")
    root: dict[str, Any] = {}
    for path, value in facts.items():
        *parents, name = path.split(".", _DEEPEST)
        node = root
        for parent in parents:
            if not isinstance(node.get(parent), dict):
                node[parent] = {}
            node = node[parent]
        node[name] = value
    return Case.model_validate(_with_lists(root))


def lookup_query(catalog: Catalog, lookup: Lookup, unjudged: Collection[str]) -> dict[str, object]:
    """What was asked, under the catalog's names. One word stands for all the packages that it lacks."""
    gpus = [public_gpu_name(catalog, catalog.identify(gpu)) or gpu.compute_capability for gpu in lookup.gpus()]
    listed = lookup.fingerprint().packages
    installed = [
        f"{name}=={version}" if version else name for name, version in public_packages(catalog, listed).items()
    ]
    wanted = [str(requirement) for requirement in lookup.requirements() if catalog.knows(requirement.name)]
    # Without it, the link would give a verdict where the answer says that something was not judged.
    wanted += [UNLISTED] if not all(map(catalog.knows, unjudged)) else []
    return lookup.model_dump(exclude_defaults=True) | {"gpu": gpus, "package": installed, "require": wanted}


def setup_query(catalog: Catalog, setup: Setup) -> dict[str, object]:
    """The lookup of the same machine."""
    fields = ("driver", "framework", "framework_version", "cuda", "cudnn", "python", "os", "arch")
    query: dict[str, object] = {field: getattr(setup, field) for field in fields if field not in setup.inferred}
    needs_no_tag = setup.backend in (None, "cuda") or (setup.backend == "cpu" and "backend" in setup.inferred)
    if setup.framework_version and not needs_no_tag:
        query["framework_version"] = f"{setup.framework_version}+{setup.backend}{setup.rocm or ''}"
    gpus = [gpu.model or gpu.compute_capability or public_gpu_name(catalog, gpu) for gpu in setup.gpus]
    packages = [f"{name}=={version}" if version else name for name, version in public_releases(catalog, setup).items()]
    return {"gpu": list(dict.fromkeys(filter(None, gpus))), **query, "package": packages}


def _sum_of(facts: Mapping[str, str]) -> str:
    return f"{zlib.crc32(urlencode(sorted(facts.items()), errors='replace').encode()):08x}"


def _flattened(value: object, path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(inner, (*path, str(key)))
    else:
        yield ".".join(path), str(value).lower() if isinstance(value, bool) else str(value)


def _with_lists(node: object) -> object:
    if not isinstance(node, dict):
        return node
    inner = {key: _with_lists(value) for key, value in node.items()}
    is_list = inner and all(key.isdecimal() for key in inner)
    return [inner[key] for key in sorted(inner, key=lambda key: (len(key), key))] if is_list else inner
