"""Puts `_` for every word and number of a line but those known to be public. This is an allow-list."""

import re
from typing import Match

from .error_words import ALSO_NAMES, ERROR_WORDS
from .known_packages import PACKAGES
from .public_versions import PUBLIC_TAG, RELEASE_SUFFIX
from .table_words import GPU_WORDS, TABLE_WORDS
from .vocabulary import COMMON_NAMES, PUBLIC_DIRECTORIES, PUBLIC_MODULES

# Whatever is not a space or punctuation, so that the marks of any script, and emoji, belong to a word.
_LETTER = r"[^\s!-/:-@\[-`{-~\u00d7\u2010-\u2027\u2500-\u257f\u3001\u3002\uff01\uff08\uff09\uff0c\uff1a]"
_VOCABULARY = (ERROR_WORDS | TABLE_WORDS | ALSO_NAMES).union(
    re.findall("[a-z][a-z0-9]*", " ".join(COMMON_NAMES | PUBLIC_DIRECTORIES | PUBLIC_MODULES | set(PACKAGES)))
)

# A number stays only where its form, or what stands beside it, shows it to be a program's.
_LABEL = (
    r"error|errno|winerror|err|failure|code|exitcode|status|signal|xid|line|rank|device|devices|gpus?|available|cuda"
    r"|sm|compute|capability|cc|x86|manylinux|attn|keras|flashattention|gcc|studio|block|thread|dim|dimension|axis|index"
    r"|size|length|target|argument|expected|got|found|than|least|most|ld[abc]|[mnk]"
)
_UNIT = r"[kmgt]i?b|bytes?|bits?|ms|(?:milli)?seconds|elements|channels|dimensions?|dimensional|gpus|devices|tokens"
_SHAPES = (
    r"(?:v|cu|cuda|cudnn|rocm|python|torch)?[0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,3}){0,2}"
    rf"{RELEASE_SUFFIX}(?:(?:\+|%2B){PUBLIC_TAG}(?:\.{PUBLIC_TAG})*)?t?",
    r"[3-6][0-9]{2}\.[0-9]{2,3}(?:\.[0-9]{2})?",  # a driver
    rf"[0-9]{{1,15}}(?:\.[0-9]{{1,3}})? ?-?(?:{_UNIT})",
    r"(?:(?<=[(\[])|(?<=[(\[]-))[0-9]{1,6}(?:, ?-?[0-9]{1,6}){1,8}(?=[)\]])",  # a tensor's shape
    r"[0-9]{1,6}(?:x[0-9]{1,6}){1,4}|[1-5]-d|zero-[1-3]",
    rf"(?:{_LABEL})(?:[ :=#]{{1,3}}-?|_)[0-9]{{1,4}}[af]?(?:_[0-9]{{1,2}})?",
    r"(?:version|against|library:|cudadriverversion)[ :=(]{1,3}[0-9]{1,6}",
    r"(?:rtx|gtx|quadro|radeon|rx) ?[a-z]?[0-9]{3,4}(?:m|ti| ada)?|[1-5]0[5-9]0ti",
    r"nvjitlink[a-z]{1,30}_1[0-9]_[0-9]{1,2}",  # a symbol, which ends in the CUDA that brought it
    r"(?<=64_)[0-9]{1,3}(?:_[0-9])?",  # cudart64_110.dll
    r"(?:(?<=[(\[])|(?<=[(\[]-))[0-9]{1,4}(?=,?[)\]](?! ?[0-9]))",
    r"(?:py|cu|cuh|cc|cpp|h)[:(][0-9]{1,5}|(?:so|libdevice)\.[0-9]{1,3}",
    r"(?:(?<=[<>=]= )|(?<=[<>=]=)|(?<=\+\+)|(?<=#))[0-9]{1,2}",
    r"[01]|0x[0-9a-f]{1,16}|(?:3221|1073)[0-9]{6}",  # the last are Windows' exit statuses
    r"(?<=_)Z[A-Z]{1,4}(?:3c10|2at|5torch|6caffe2|10tensorflow|3tsl|3xla|4absl|5cudnn)[A-Za-z0-9_]*",  # C++ symbols
)
_NEAR_A_NUMBER = r"(?=[a-z]*[ :=#(_.-]{0,4}[a-z]?[0-9])"  # Trying every shape at every word would take twice as long.
_TECHNICAL = (
    rf"{_NEAR_A_NUMBER}(?:{'|'.join(_SHAPES)})"
    r"|xid \((?:pci:)?[0-9a-f:.]{7,16}\):? [0-9]{1,3}|(?:type|found) long"
)
_TOKEN = re.compile(
    rf"(?={_LETTER})(?:(?P<technical>(?i:{_TECHNICAL}))(?!{_LETTER}|[-.,/]?[0-9]| [0-9]{{3}}\b)"
    rf"|[0-9]+(?:[-.,:/ ][0-9]+)+(?!{_LETTER})|{_LETTER}+)"
)
# Words with a number in them that are no host's name and no id: cu118, float16, conv2d, a100, gfx90a.
_NUMBERED = re.compile(
    r"(?:cu|cuda|cudnn|sm|sxm|pcie|cp|py|python|ptx|fp|bf|tf|nf|b?float|u?int|complex|utf|manylinux|gcc|vs|conv|pool"
    r"|norm|mat|dim|arg|mlx|wsl|avx|sse|cxx|rank|gh|gb|mi|[abhklptv])[0-9]{1,3}[adfmstx]?"
    r"|gfx[0-9a-f]{3,4}|[cg]pu[0-9]|[a-z][0-9]|[1-5]d|[if](?:16|32|64)|(?:16|32|64)f|a[2-6][05]00|(?:c|lnk)[124][0-9]{3}"
)
_PART_OF_AN_IDENTIFIER = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+(?![a-z]))(?:[0-9]+[dD]?)?|.")
_AROUND_A_LIBRARY = re.compile(r"^lib(?=..)|(?<=...)64$")
_LIBRARY = re.compile(r"(?:lib)?(?:cublas|cudnn|cusparse|cusolver|cufft|cuda|nccl|nvml|nvrtc|nvJitLink)")
# How many words a name has is private too, and would split one error into several groups.
_BLANKS = re.compile(rf"(?<![\w.])(?:(?:[A-Z]\.|{'|'.join(sorted(ALSO_NAMES))}|_),?[ -]){{1,40}}_(?!\w)")

GPU_NAME_WORDS = GPU_WORDS.union(
    "nvidia amd intel arc gpu graphics device with design generation mobile series mig gb r tm tegra".split()  # noqa: SIM905
)
MODEL_NUMBER = r"(?:rtx|gtx|gfx|sxm|hbm|[a-z]{0,2})[0-9]{1,4}(?:super|[a-z]{0,3})"
_WORD = re.compile(f"{_LETTER}+")


def public_gpu_name(name: str) -> str:
    """The words of known GPUs' names stay, and the model number of a card that is newer than the catalog."""
    numbers_left = 0

    def if_public(token: Match[str]) -> str:
        nonlocal numbers_left
        word = token.group().lower()
        if word in GPU_NAME_WORDS:
            numbers_left = 2
        elif re.fullmatch(MODEL_NUMBER, word) and (numbers_left or token.start() == 0):
            numbers_left = numbers_left - 1 if numbers_left else 1
        else:
            numbers_left = 0
            return "_"
        return token.group()

    return re.sub(_BLANKS.pattern, "_", _WORD.sub(if_public, name), flags=re.IGNORECASE)


def without_private_words(line: str) -> str:
    line = _TOKEN.sub(_if_public, line)
    return _BLANKS.sub("_", line) if " _" in line or "-_" in line else line


def is_public(word: str) -> bool:
    return without_private_words(word) == word


def _if_public(token: Match[str]) -> str:
    word = token.group()
    if word in _VOCABULARY or token.group("technical"):
        return word
    if word.istitle() and word.lower() in ALSO_NAMES:
        return "_"
    if _is_listed(word) or all(len(part) > 1 and _is_listed(part) for part in _PART_OF_AN_IDENTIFIER.findall(word)):
        return word
    # What is left must still read as an exception, or as a library's function.
    if word.endswith(("Error", "Exception")):
        return "UnlistedError"
    library = _LIBRARY.match(word)
    return library.group() + "_" if library else "_"


def _is_listed(word: str) -> bool:
    word = word.lower()
    return word in _VOCABULARY or _AROUND_A_LIBRARY.sub("", word) in _VOCABULARY or bool(_NUMBERED.fullmatch(word))
