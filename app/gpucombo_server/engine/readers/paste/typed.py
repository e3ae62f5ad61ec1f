"""Reads what people type: "3090ti, torch1.7+cu110, win10". It sees only the text that no other reader took."""

import re
from collections.abc import Iterator

from gpucombo_server.engine.readers.paste.claims import Claim, Trust, claims_of
from gpucombo_server.engine.readers.paste.cues import is_a_correction, trust_at
from gpucombo_server.engine.readers.paste.format import RELEASE
from gpucombo_server.engine.readers.paste.gpus import GpuReader, Mention
from gpucombo_server.engine.readers.paste.paste import Paste
from gpucombo_server.engine.schemas.fingerprint import Framework, Gpu

SOURCE = "the typed text"

# Not \b: Chinese is written without spaces, and its characters count as letters.
_START = r"(?<![a-z0-9_.])"
_END = r"(?![a-z0-9_])"
_IS = (
    r"(?: ?(?:\([a-z ,?]{3,30}\)|version|ver\.?|installed|is|was|at|of|nightly|stable"
    r"|版本号?|为|是|[:=|(>-]|v(?=\d))){0,5} ?"
)
_CUDA = r"(\d{1,2}\.\d{1,2}(?:\.\d{1,3})?)(?![0-9])"
_FRAMEWORKS: dict[Framework, str] = {
    "pytorch": r"(?:py)?torch",
    "tensorflow": r"tensorflow(?:[-_ ]gpu)?|tf(?:-gpu)?",
    "jax": r"jax",
}
_NAMED = {name: re.compile(rf"{_START}(?:{words})(?![a-z_])") for name, words in _FRAMEWORKS.items()}
_VERSIONED = {
    name: re.compile(
        rf"(?<![a-z0-9_.])(?<![a-z]-)(?:{words}){_IS}(?=[0-3]\.)({RELEASE})(?![0-9])"
        rf"(?: ?(?:\+|\(|with|w/|for|built (?:with|for|against)) ?(?:cu(?:da)? ?(\d\d?\.\d|\d{{2,3}})(?![0-9])|(cpu)))?"
    )
    for name, words in _FRAMEWORKS.items()
}
_FIELDS = [
    (field, re.compile(_START + pattern))
    for field, pattern in [
        ("driver_cuda", rf"(?:nvidia-)?smi(?: [a-z]{{2,9}}){{0,3}}:? cuda{_IS}{_CUDA}"),
        ("driver_cuda", rf"cuda{_IS}{_CUDA}[ ()]{{1,3}}(?:[a-z']{{2,9}} ){{1,3}}nvidia-smi"),
        ("driver_cuda", rf"(?<=\.\d\d[, ]) ?cuda version: {_CUDA}"),
        ("cuda", rf"(?:py)?torch(?:'s|的)?[ _.-]?cuda{_IS}{_CUDA}"),
        # Only a framework prints cuDNN's version as one number. A dotted one is mostly the system's copy.
        ("cudnn", rf"cudnn{_IS}([7-9]\d{{3,4}})(?![0-9])"),
        ("cuda", rf"cuda ?{_CUDA} (?:build|wheel|binar)"),
        ("toolkit", rf"(?:cuda[ -]?(?:toolkit|/ ?cudnn)?|nvcc(?: -v| --version)?(?: says| shows)?){_IS}{_CUDA}"),
        ("cuda", r"cu(\d{2,3})(?![0-9])(?<!cu1[1-3])"),
        (
            "driver",
            rf"(?:drivers?|nvidia(?:-smi,?)?|驱动(?:程序)?){_IS}"
            r"r?([3-9]\d\d(?:\.\d{1,3}){0,2})(?![0-9m]| ?(?:mx|ti|[mg]i?b))",
        ),
        ("driver", r"r?([3-9]\d\d(?:\.\d{1,3}){0,2}) (?:nvidia |studio |series )?driver"),
        ("driver", r"([3-6]\d\d\.\d{2,3}\.\d\d)(?![0-9]|\.\d)"),
        ("python", rf"(?:python3?|py(?=\s?3\.)){_IS}([23]\.\d{{1,2}})(?![0-9])"),
        ("python", r"(?:py|python|cp)(3\d{1,2})(?![0-9a-z_-])"),
    ]
]
_TAGGED_VERSION = re.compile(rf"{_START}(?=[12]\.)(?=[0-9a-z.]{{3,30}}\+(?:cu\d|cpu|rocm))({RELEASE})")
_LINUX = (
    "linux|[klx]?ubuntu|debian|centos|rhel|red ?hat|fedora|rocky|manjaro|opensuse|nixos|pop.?_?os|unraid|colab|kaggle"
)
_MEANINGS: dict[str, dict[str, object]] = {
    r"wsl": {"wsl": True},
    r"win(?:dows?)? ?(?:7|8|10|11|server)|(?<!of )(?<!the )(?<!time )(?<!(?<!us)(?<!runn)ing )windows(?![:=] ?\d)": {
        "os": "windows"
    },
    _LINUX: {"os": "linux"},
    r"mac ?os|(?:on a|on my) mac(?! address)|osx|macbook|apple silicon|m[1-5] (?:mac|pro|max|ultra)": {"os": "macos"},
    r"aarch64|arm64": {"arch": "aarch64"},
    r"jetson|jetpack|l4t|tegra": {"jetson": True},
    r"docker|containers?|kubernetes|k8s|gke|eks|pod|podman|singularity|apptainer|容器": {"container": True},
    r"slurm|srun|sbatch": {"slurm": True},
    r"colab": {"notebook": "colab"},
    r"kaggle": {"notebook": "kaggle"},
}
_WORDS = [(re.compile(rf"{_START}(?:{pattern})(?![a-z_])"), stated) for pattern, stated in _MEANINGS.items()]
_BRANDED_GPU = r"nvidia|geforce|quadro|tesla|titan|rtx|gtx|gt ?\d|mx ?\d|jetson|dgx spark|radeon"
_BRANDED_GPU += r"|amd (?:radeon|instinct|rx|mi\d|[5-9]\d\d0 ?(?:xt|gre))|instinct|rx ?\d{3}"
# Short names that mean nothing else. P4, M4, L2 and the like need their brand.
_BARE_GPU = (
    r"(?:[1-5]0[5-9]0|16[356]0)(?:ti|super|d)?|[79][2-8]0(?:mx?| ?ti)"
    r"|[avhlb]\d{2,4}[sgm]?|[kpm]\d0[cm]?|p100|[kpmt]\d{4}m?|g[hb]\d{2,3}|[tl]4"
    r"|[5-9]\d[05-7]0 ?(?:xtx?|gre)|mi\d{2,3}[xa]?|[2-5]0[5-9]0(?:m|rtx)"
)
_GPU = re.compile(
    rf"(?:(?<![a-z0-9_.:=#@\[-])|(?<=(?<!\d)\d[x*])|(?<=gpu[:=])|(?<=\bnv))(?:(?P<brand>{_BRANDED_GPU})|(?:{_BARE_GPU}){_END})"
)
_CAPABILITY = re.compile(rf"(?:capability|compute|\bcc|算力|gpu(?= is \()){_IS}(\d\d?)(?:\.|, ?)(\d)(?![.\d])")
# A number alone, such as 1080, is a GPU only among words that lead one to expect a GPU.
_BEFORE_A_GPU = re.compile(
    r"(?:^|\b(?:an?|my|our|the|one|two|dual|new|old|on|with|and|to|for|is|using|have)\s"
    r"|\b(?:gpus?|card|device)s?[ :=]{1,3}"
    r"|(?<![\d\])])[,;(/+*-] ?|\0 ?|[.!?] |\b\d ?x ?|[^\x00-\x7f][: ]{0,2})$"
)
_AFTER_A_GPU = re.compile(
    r",? ?(?:gpu|card|显卡|driver|cuda|(?:py)?torch|tensorflow|jax|(?:on |with )?(?:win|ubuntu|linux)|\d\d? ?gb)"
)
_SHORT_NAMES = {
    r"(\d{4} ?(?:xtx?|gre))": r"Radeon RX \1",
    r"(mi\d+[xa]?)": r"Instinct \1",
    r"(\d{4})rtx": r"RTX \1",
    r"([3-5]0[5-9]0)m": r"RTX \1 Laptop GPU",
}
_GFX = re.compile(r"(?<![a-z0-9_=;,])gfx\d{2,3}[0-9a-f](?![0-9a-z;_-]|,? ?gfx)")
# What has numbered parts, levels and metrics whose names look like a GPU's: layer l4, stage t4, vitamin b12.
_NUMBERED_THING = re.compile(
    r"\b(?:layer|level|block|stage|head|node|loss|norm|lambda|label|class|feature|step|phase|tensor|variable|metric"
    r"|cache|column|row|cell|task|test|case|line|slot|port|pin|vertebra)s? $"
)
# Programs name things so too: a10, m40, b200.
_LIKE_AN_IDENTIFIER = re.compile(r"[a-z]\d{1,2}[a-z]?|[bkmpt]\d{3,4}")
_MEASURED = re.compile(
    r" ?(?:[kmg]i?b|px|it)\b"
    r"| (?:[a-z]+ing )?(?!is|was|has|windows|(?:work|run|fail|give|crashe|throw|die|say)s)[a-z]+s\b"
    r"|[.,/:x]\d|\]|, \d+[,)\]]"
)


def typed_claims(flat: str) -> Iterator[Claim]:
    for framework, pattern in _NAMED.items():
        for match in pattern.finditer(flat):
            trust = trust_at(flat, *match.span(), Trust.typed) or Trust.aside
            yield Claim("framework", framework, trust, SOURCE, framework)
    taken: set[int] = set()
    yield from _frameworks_versions(flat, taken)
    for field, pattern in _FIELDS:
        for match in pattern.finditer(flat):
            if match.start(1) not in taken:
                taken.add(match.start(1))
                yield from _stated(match, field, match[1], "pytorch")
    for pattern, values in _WORDS:
        for match in pattern.finditer(flat):
            for field, value in values.items():
                yield from _stated(match, field, value, None)


def _frameworks_versions(flat: str, taken: set[int]) -> Iterator[Claim]:
    """Adds to `taken` where each number starts that it has used."""
    for framework, pattern in _VERSIONED.items():
        for match in pattern.finditer(flat):
            taken.add(match.start(1))
            yield Claim("framework", framework, Trust.typed, "a typed version", framework)
            yield from _stated(match, "framework_version", match[1], framework)
            if match[2] and framework != "tensorflow":
                taken.add(match.start(2))
                yield from _stated(match, "cuda", match[2], framework)
            if match[3]:
                yield from _stated(match, "backend", "cpu", framework)
    for match in _TAGGED_VERSION.finditer(flat):
        if match.start(1) not in taken:
            yield Claim("framework", "pytorch", Trust.typed, "a typed version", "pytorch")
            yield from _stated(match, "framework_version", match[1], "pytorch")


def _stated(match: re.Match[str], field: str, value: object, of: Framework | None) -> Iterator[Claim]:
    if trust := trust_at(match.string, *match.span(), Trust.typed):
        yield from claims_of(field, value, trust, SOURCE, of)


def typed_gpus(reader: GpuReader, paste: Paste, flat: str) -> Iterator[Mention]:
    for match in _CAPABILITY.finditer(flat):
        if int(match[1]) and (trust := trust_at(flat, *match.span(), Trust.typed)):
            yield Mention(Gpu(compute_capability=f"{int(match[1])}.{match[2]}"), trust)
    for match in _GFX.finditer(flat):
        if trust := trust_at(flat, *match.span(), Trust.typed):
            yield Mention(Gpu(gfx=match.group()), trust)
    covered, named = 0, list[Mention]()
    for match in _GPU.finditer(flat):
        start = match.start()
        if start < covered or not (name := reader.name_at(paste, start)):
            continue
        covered = start + len(name)
        if "\0" in flat[start:covered]:
            continue  # Another reader took it.
        name = name if match["brand"] else _with_its_brand(name)
        # A name that the catalog lacks is believed only with a product line before it: "nvidia 535" is a driver.
        if not reader.knows(name) and not re.search(r"(?i)(?:rtx|gtx|quadro|tesla|radeon\D*) ?[a-z]?\d", name):
            continue
        if match["brand"] == "nvidia" and re.fullmatch(r"(?i)nvidia[ -]\d{3}", name):
            continue
        if not match["brand"] and not _stands_for_a_gpu(flat, paste.original(start, covered), start):
            continue
        if trust := trust_at(flat, start, covered, Trust.typed):
            if is_a_correction(flat, start):
                named.clear()
            named.append(Mention(Gpu(name=name), trust))
    yield from named


def _with_its_brand(name: str) -> str:
    """People write 7900 XTX, MI300X, 3050RTX and 3080m."""
    for pattern, spelled in _SHORT_NAMES.items():
        if match := re.fullmatch(pattern, name, re.I):
            return match.expand(spelled)
    return name


def _stands_for_a_gpu(flat: str, name: str, start: int) -> bool:
    end, before = start + len(name), max(start - 16, 0)
    is_expected = bool(_BEFORE_A_GPU.search(flat, before, start) or _AFTER_A_GPU.match(flat, end))
    if name.isdigit():
        return is_expected and not _MEASURED.match(flat, end)
    is_measured = re.match(r" ?[=:] ?\d| 0\.\d", flat[end : end + 4])  # p100=45 is a percentile
    if is_measured or _NUMBERED_THING.search(flat, before, start):
        return False
    return is_expected or not _LIKE_AN_IDENTIFIER.fullmatch(name)
