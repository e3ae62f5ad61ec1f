"""Replaces secrets, addresses, identifiers, private build tags and the names of people and machines."""

import re
from typing import Callable, Iterable, Match, Pattern, Tuple, Union

from .public_versions import without_private_tags
from .vocabulary import COMMON_NAMES, PUBLIC_SITES

_GPU_MODEL = re.compile(r"(?:rtx|gtx|gh|gb|[abhklmptv])?[0-9]{1,4}[a-z]?")
_VERSION_CONTEXT = re.compile(
    r"cu(?:da|dnn|[0-9]|blas|fft|rand|solver|sparse|tensor)|nv|lib|version|driver|torch|tensor|opencv"
)
_ADDRESS_CONTEXT = re.compile(r"(?<![a-z])(?:ip|addr|address|host|node|peer|connect|socket|server|eth|at|on)(?![a-z])")
_CHARACTER_RUNS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_VALUE = r"""(?:"[^"\n]{1,4000}"|'[^'\n]{1,4000}'|[^\s"',;]+)"""
_SECRET_KEYS = "token|secret|password|passwd|passphrase|credentials?|api[_-]?key|access[_-]?key|private[_-]?key|_key"
_NAME_KEYS = (
    r"host(?:[_ ]?name)?|user(?:[_ ]?name)?|logname|login|author|node(?:name|list|(?==[']))|computername|master_addr"
    r"|serial(?: number)?|gpu pdi|logged in as"
)


def scrub_names(text: str, names: Iterable[str]) -> str:
    lowered = {name.strip().lower() for name in names}
    personal = [name for name in lowered - COMMON_NAMES if len(name) > 1 and not _GPU_MODEL.fullmatch(name)]
    if not personal:
        return text
    choices = "|".join(map(re.escape, sorted(personal, key=len, reverse=True)))
    # An underscore keeps a path in one piece. Only letters bound a name, so kim_data and kim2 lose it too.
    return re.sub(f"(?i)(?<![a-z])(?:{choices})(?![a-z])", "_", text)


def _address_unless_version(match: Match[str]) -> str:
    """cuDNN 8.9.2.26 and nvidia-cublas-cu12==12.1.3.1 are versions; only the words before them can tell."""
    numbers = [int(number) for number in match.group(1).split(".")]
    before = match.string[max(match.start() - 120, 0) : match.start()].rpartition("\n")[2].lower()
    words = " ".join(before.split()[-3:])
    named = _VERSION_CONTEXT.search(words) and not _ADDRESS_CONTEXT.search(words) and numbers[1] < 40
    is_version = max(numbers) > 255 or (numbers[0] < 40 and not match.group(2) and (named or before.endswith("==")))
    return match.group() if is_version else "<address>"


def _secret_if_random(match: Match[str]) -> str:
    """Names change between letters, capitals and digits every few characters; random text does at most of them."""
    word = match.group()
    if word.startswith(("_Z", "__Z")) or word.islower() or word.isupper():
        return word
    return "<secret>" if len(_CHARACTER_RUNS.findall(word)) > 0.33 * len(word) else word


def _host_unless_public(match: Match[str]) -> str:
    name = match.group()
    public = any(("." + name).endswith("." + site.partition("/")[0]) for site in PUBLIC_SITES)
    return name if public or name.startswith(("torch.", "tensorflow.", "self.")) else "<host>"


_Replacement = Union[str, Callable[[Match[str]], str]]


def _rule(hints: str, pattern: str, replacement: _Replacement) -> Tuple[Tuple[str, ...], Pattern[str], _Replacement]:
    """The pattern is tried only on text that holds one of the hints, in lower case."""
    return tuple(hints.split("|")), re.compile(pattern, re.MULTILINE), replacement


_RULES = (
    _rule("private key", r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)(?:\s{1,9}[\w+/=]{16,})+", r"\1 <secret>"),
    _rule("authorization|cookie", r"""(?i)((?:authorization|cookie)["']?: ?)[^\n]+""", r"\1<secret>"),
    _rule("bearer ", r"(?i)(bearer )[\w.~+/=-]{8,}", r"\1<secret>"),
    _rule(
        "token|secret|pass|credential|key",
        rf"""(?i)((?:{_SECRET_KEYS})["']? {{0,40}}[:=] {{0,4}}|--[a-z-]{{0,30}}(?:{_SECRET_KEYS})(?: |', )){_VALUE}""",
        r"\1<secret>",
    ),
    _rule(
        "hf_|sk-|ghp_|gho_|ghs_|github_pat_|glpat-|xox|akia|asia|aiza|eyj",
        r"(?<![\w-])(?:hf_[A-Za-z0-9]{20,}|(?:sk-|gh[pos]_|github_pat_|glpat-|xox[a-z]-|AIza)[\w-]{16,}"
        r"|A[KS]IA[A-Z0-9]{16}|eyJ[\w.-]{20,})",
        "<secret>",
    ),
    _rule("-", r"(?<![0-9A-Fa-f])[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}", "<uuid>"),
    _rule(
        "@",
        r"(?<![\w.+%-])[\w.+%-]+@(?!lib\w{1,40}\.so|GLIBC|CXXABI|[0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,3})?(?![\w.]))"
        r"\w[\w-]*(?:\.[\w-]+)*",
        "user@host",
    ),
    _rule(
        "host|user|log|author|node|computername|master_addr|serial|gpu pdi",
        rf"""(?i)((?<![a-z])(?:{_NAME_KEYS})["']? {{0,60}}[:=] {{0,4}})(?![:=]|~|/){_VALUE}""",
        r"\1<name>",
    ),
    # Where uname, syslog, NCCL, Open MPI, Slurm and c10d put the host's name.
    _rule("linux ", r"^( {0,8}Linux )[\w.-]{1,64}(?= [0-9]{1,2}\.[0-9]{1,2}\.[0-9])", r"\1<host>"),
    _rule(" kernel: ", r"(:[0-9]{2}[\w.:+-]{0,16} )[\w.-]{1,64}(?= kernel: )", r"\1<host>"),
    _rule("nccl ", r"(?<![\w.-])[\w.-]{1,64}(?=:[0-9]{1,8}:[0-9]{1,8} \[[0-9]{1,2}\] )", "<host>"),
    _rule("] ", r"^\[[A-Za-z][\w-]{0,63}(?=:[0-9]{4,8}\] )", "[<host>"),
    _rule("connect", r"(?i)(connect(?:ed|ing)? to [\[(]?)[a-z][\w.-]{0,63}(?=\]?[:<,] ?[0-9]{2,5})", r"\1<host>"),
    _rule("user@host ", r"(\[user@host )[^\]\n/~]{1,200}(?=\])", r"\1_"),
    _rule("srun: ", r"(srun: error: )[\w.,\[\]-]{1,200}(?=: task)", r"\1<host>"),
    _rule("cancelled", r"( ON )[\w.-]{1,64}(?= CANCELLED)", r"\1<host>"),
    _rule(
        ".com|.org|.net|.edu|.gov|.ac.|.local|.internal|.lan|.corp|.cluster|.cloud",
        r"(?<![\w./\\-])(?!(?:nvidia|amd)\.com/gpu\b)"  # Kubernetes names its resources like addresses.
        r"(?:[A-Za-z0-9-]{1,63}\.){1,8}"
        r"(?:com|org|net|edu|gov|ac|local|localdomain|internal|lan|corp|cluster|cloud)(?:\.[a-z]{2})?(?![\w(-]|\.\w)",
        _host_unless_public,
    ),
    _rule(
        ".", r"(?<![\w.])([0-9]{1,3}(?:\.[0-9]{1,3}){3})(?![\w+]|\.\w|-[a-z]{4})(:[0-9]{2,5})?", _address_unless_version
    ),
    _rule("ip-", r"(?<![\w-])ip(?:-[0-9]{1,3}){4}(?![0-9])", "<host>"),
    _rule(
        ":",
        r"(?i)(?<!\w)(?:(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|[23f][0-9a-f]{3}(?=[0-9a-f:]{0,30}::|(?::\w{1,4}){7})"
        r"(?::[0-9a-f]{0,4}){2,7})(?![\w:])",
        "<address>",
    ),
    _rule("", r"(?<![A-Za-z0-9])[0-9A-Fa-f]{32,}(?![A-Za-z0-9])", "<secret>"),
    _rule("", r"(?<![\w+/-])[\w+/-]{24,}", _secret_if_random),
)


def scrub_details(text: str) -> str:
    holds = text.lower().__contains__
    for hints, pattern, replacement in _RULES:
        if any(map(holds, hints)):
            text = pattern.sub(replacement, text)
    return without_private_tags(text) if holds("+") or holds("%2b") else text
