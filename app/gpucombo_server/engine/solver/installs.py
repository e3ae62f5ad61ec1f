"""A build as one item of a Fix. Every word comes from the catalog: nothing that a user sent gets in."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from gpucombo.repair.fix import Compile, Install, Reinstall
from gpucombo_server.engine.catalog import Build
from gpucombo_server.engine.catalog.builds import Pip
from gpucombo_server.engine.versions import parts


@lru_cache(maxsize=4096)
def install_of(name: str, pip: Pip, python: str, reinstall: Reinstall = "no") -> Install:
    more: dict[str, Any] = {"reinstall": reinstall}
    tag = f"cp{python.replace('.', '')}"
    abi = f"{tag}m" if parts(python) < (3, 8) else tag
    requirement = pip.requirement.format(python=tag.removesuffix("t"), abi=abi)
    option, address = pip.options[:2] if pip.options else (None, None)
    if option == "-f":
        more["find_links"] = address
    elif option in ("--index-url", "--extra-index-url"):
        more |= {"index": address, "only_from_index": option == "--index-url" and "+" not in requirement}
    return Install(name, url=requirement, **more) if "://" in requirement else Install.of(requirement, **more)


def compile_of(build: Build, capabilities: Iterable[str], *, again: bool) -> Install:
    """With no capabilities, the compiler finds the machine's own GPU."""
    assert build.pip
    assert build.package.from_source
    archs = ";".join(sorted(capabilities, key=parts))
    words = {"archs": archs, "arch_numbers": archs.replace(".", "")}
    stated = build.package.from_source.variables.items()
    # Only the word that names the GPUs is left out: another may be what turns CUDA on.
    kept = {name: " ".join(word for word in value.split() if archs or "{" not in word) for name, value in stated}
    how = Compile(build.pip.options, {name: value.format_map(words) for name, value in kept.items() if value})
    name, pip = build.distribution or build.package.name, Pip(build.pip.requirement)
    return replace(install_of(name, pip, "3.12", "alone" if again else "no"), compile=how)
