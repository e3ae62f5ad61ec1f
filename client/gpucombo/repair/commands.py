"""A Fix as commands for pip, uv or conda, in any shell. `Tools.fill` says how each tool is called."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Mapping, Sequence

from gpucombo.repair.fix import Compile, Fix, Install
from gpucombo.repair.tools import Tools

BUILD_TOOLS = ("ninja", "packaging", "psutil", "setuptools", "wheel")
_NEEDS_QUOTES = re.compile(r"[<>*\[,;#@ ]")


def command(fix: Fix, installer: str, tools: Tools) -> str:
    """It may span lines."""
    lines = _conda_lines(fix, tools.shell) if installer == "conda" else pip_lines(fix, installer, tools.shell)
    return tools.fill("\n".join(lines))


def verify_command(fix: Fix, tools: Tools) -> str:
    return f'{tools.python} -c "{fix.check or "print()"}"'


def pip_lines(fix: Fix, installer: str, shell: str) -> Iterator[str]:
    """`installer` is pip or uv."""
    if fix.remove_with_conda:
        # Without --force, conda would also remove all that depends on them.
        yield f"{{conda}} remove --force -y {' '.join(fix.remove_with_conda)}"
    if fix.remove:
        yield f"{uninstall(installer)} {' '.join(fix.remove)}"
    yield from _wheel_lines([each for each in fix.install if not each.compile], installer)
    compiled = [(each, each.compile) for each in fix.install if each.compile]
    if any("--no-build-isolation" in how.options for _, how in compiled):
        yield f"{{{installer}}} install {quoted(BUILD_TOOLS)}"
    for each, how in compiled:
        yield from compile_lines(each, how, installer, shell)


def _wheel_lines(wheels: list[Install], installer: str) -> Iterator[str]:
    install, force = f"{{{installer}}} install", "--reinstall" if installer == "uv" else "--force-reinstall"
    # Only its index tells such a build from the plain one. Alone, that index would hide the dependencies.
    apart = [each for each in wheels if each.only_from_index]
    for index in dict.fromkeys(each.index for each in apart):
        names = quoted(_argument(each) for each in apart if each.index == index)
        yield f"{install} {force} --no-deps {names} --index-url {index}"
    together = [each for each in wheels if not each.against_pins]
    if any(each.reinstall != "alone" for each in together):
        forced = not apart and any(each.reinstall == "with_dependencies" for each in together)
        yield " ".join([f"{install} {force}" if forced else install, _arguments(together, installer)])
    alone = [each for each in wheels if (each.reinstall == "alone" and not each.only_from_index) or each.against_pins]
    if alone:
        yield f"{install} {force} --no-deps {_arguments(alone, installer)}"


def uninstall(installer: str) -> str:
    return "{uv} uninstall" if installer == "uv" else "{pip} uninstall -y"


def compile_lines(package: Install, how: Compile, installer: str, shell: str) -> Iterator[str]:
    again = ["--force-reinstall", "--no-deps"] if package.reinstall != "no" else []
    line = f"{{{installer}}} install {quoted([*again, '--no-cache-dir', *how.options, _argument(package)])}"
    if shell == "sh":
        yield " ".join([*(f'{name}="{value}"' for name, value in how.variables.items()), line])
    else:
        yield from setting(how.variables, shell)
        yield line


def setting(variables: Mapping[str, str], shell: str) -> Iterator[str]:
    """The lines that set variables for the rest of a shell's session."""
    forms = {"sh": 'export {}="{}"', "cmd": 'set "{}={}"', "powershell": '$env:{} = "{}"'}
    return (forms[shell].format(name, value) for name, value in variables.items())


def quoted(words: Iterable[str]) -> str:
    """Double quotes, because bash, zsh, cmd and PowerShell all understand them."""
    return " ".join([f'"{word}"' if _NEEDS_QUOTES.search(word) else word for word in words])


def _conda_lines(fix: Fix, shell: str) -> Iterator[str]:
    conda = fix.conda
    if not conda:
        return
    words = quoted([*conda.packages, *(word for channel in conda.channels for word in ("-c", channel))])
    then = pip_lines(fix, "pip", shell) if conda.then_pip else iter(())
    if conda.new_environment:
        python = f"python={fix.python} pip" if conda.then_pip else f"python={fix.python}"
        yield f"conda create -n {conda.new_environment} {python} {words}"
        yield f"conda activate {conda.new_environment}"
        yield from map(Tools().fill, then)  # It is the new environment's pip.
    else:
        yield f"{{conda}} install {words}"
        yield from then
    yield from setting(conda.exports, shell)


def _argument(package: Install) -> str:
    return package.url or package.requirement


def _arguments(wheels: Sequence[Install], installer: str) -> str:
    indexed = [each for each in wheels if not each.only_from_index]
    words = [quoted(map(_argument, wheels)), *dict.fromkeys(filter(None, (each.index_option for each in indexed)))]
    if installer == "uv" and any(each.index for each in indexed):
        # Left alone, uv takes every package from the first index that has any version of it.
        words.append("--index-strategy unsafe-best-match")
    return " ".join(words)
