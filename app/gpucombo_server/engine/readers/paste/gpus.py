"""Finds GPU names in running text, and merges the mentions of one paste into a list of GPUs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from gpucombo_server.engine import versions
from gpucombo_server.engine.catalog import Catalog
from gpucombo_server.engine.readers.paste.claims import Trust
from gpucombo_server.engine.readers.paste.paste import Paste
from gpucombo_server.engine.schemas.fingerprint import Gpu

GPU_GROUPS = frozenset({"gpu", "gpu_start", "compute_capability", "gfx", "memory_used", "memory_total"})
MOST_GPUS = 16

_BRAND = r"(?:nvidia|geforce|quadro|tesla|grid|jetson|agx|hgx|cmp|nvs|rtx|gtx|gt|pro|amd|radeon|instinct|rx|wx|ai)"
_NAMED = r"titan|vega \d\d?|vii\b|(?:orin|xavier|thor|nano|tegra x[12]|dgx spark)(?![a-z])"
_NUMBER = r"(?:mx ?|[a-z]{0,2})\d{1,4}(?!\.\d)[a-z]{0,6}\d?(?:-(?:pcie|sxm\d?|dgxs|fhhl|\d{1,3}[a-z]{0,2}|ls|h)\b){0,3}"
_HEAD = re.compile(rf"(?:{_BRAND}(?: ?\((?:r|tm)\))?[ -]?){{0,4}}(?:{_NAMED}|{_NUMBER})")
# A word before a colon is the next label, except in ComfyUI's line, where the allocator follows the name.
_NEXT_WORD = re.compile(r"[ -]\(?([a-z0-9]{1,12}(?:-q)?)\)?(?![a-z0-9_]|(?<! ti):(?! ?(?:cudamalloc|native))|\.\d)")
# A new variant of a known family must not be read as the family's plain card.
_ALWAYS_PART_OF_A_NAME = frozenset({"ti", "super", "xt", "xtx", "gre"})


@dataclass(frozen=True)
class Mention:
    gpu: Gpu
    trust: Trust


class GpuReader:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        tails = (gpu.name.lower()[head.end() :] for gpu in catalog.gpus if (head := _HEAD.match(gpu.name.lower())))
        self._suffixes = {word for tail in tails for word in re.findall(r"[a-z0-9-]+", tail)} | {
            "mobile",
            "sxm",
            "sxm4",
        }

    def name_at(self, paste: Paste, start: int) -> str | None:
        """The name that starts here. With no line end to go by, it runs on while the catalog knows the longer name."""
        if not (head := _HEAD.match(paste.flat, start)):
            return None
        end, known = head.end(), self.knows(head.group())
        previous = ""
        while (following := _NEXT_WORD.match(paste.flat, end)) and end - start < 80:
            word = following[1]
            fits = word in self._suffixes and (word != "gpu" or previous in ("laptop", "embedded"))
            fits &= word != "with" or paste.flat.startswith(" max-q", following.end())
            longer = paste.flat[start : following.end()]
            if word not in _ALWAYS_PART_OF_A_NAME and not (fits and (self.knows(longer) if known else len(word) > 2)):
                break
            end, previous = following.end(), word
        name = paste.original(start, end)
        return name.removesuffix(")") if "(" not in name else name

    def knows(self, name: str) -> bool:
        return bool(self._catalog.match_gpu(name).models or self._catalog.amd_gpu(Gpu(name=name)))

    def mentions(self, paste: Paste, match: re.Match[str], trust: Trust) -> Iterator[Mention]:
        """The GPU that a format's match describes, if it does."""
        groups = {name: value for name, value in match.groupdict().items() if name in GPU_GROUPS and value is not None}
        name = paste.original(*match.span("gpu")).strip() if "gpu" in groups else None
        if "gpu_start" in groups:
            name = self.name_at(paste, match.start("gpu_start"))
        capability = None
        with suppress(ValueError):
            # TensorRT writes 6.1 as 0x601.
            stated = re.sub(r"^0x(.)0", r"\1", groups.get("compute_capability", ""))
            capability = versions.capability("".join(filter(str.isdigit, stated)))
        total = int(groups["memory_total"]) if "memory_total" in groups else None
        free = max(total - int(groups["memory_used"]), 0) if total and "memory_used" in groups else None
        if "gfx" in groups:
            yield Mention(Gpu(gfx=groups["gfx"]), trust)
        elif name or capability:
            gpu = Gpu(name=name, compute_capability=capability, memory_total_mib=total, memory_free_mib=free)
            yield Mention(gpu, trust)

    def merge(self, mentions: Iterable[Mention]) -> tuple[Gpu, ...]:
        """Each model once. What people typed counts only where programs named no GPU, or left its name unclear."""
        ordered = sorted(dict.fromkeys(mentions), key=lambda mention: (not mention.gpu.name, -mention.trust))
        kept: list[Mention] = []
        for mention in ordered[: MOST_GPUS * 16]:
            twin = next((place for place, k in enumerate(kept) if self.may_be_one(k.gpu, mention.gpu)), None)
            if twin is not None:
                kept[twin] = replace(kept[twin], gpu=self._combined(kept[twin].gpu, mention.gpu))
            elif not kept or (mention.gpu.name and mention.trust >= min(kept[0].trust, Trust.tool)):
                kept.append(mention)
        return tuple(mention.gpu for mention in kept[:MOST_GPUS])

    def may_be_one(self, kept: Gpu, other: Gpu) -> bool:
        if other.gfx or self._catalog.identify(other).gfx:
            return self._catalog.identify(other).gfx == self._catalog.identify(kept).gfx
        if not other.name:
            return other.compute_capability in self._catalog.capabilities(self._catalog.identify(kept)) or not (
                self._catalog.identify(kept).compute_capability
            )
        names = [{model.name for model in self._catalog.match_gpu(gpu.name or "").models} for gpu in (kept, other)]
        # A plain "V100" is any V100-SXM2-32GB, and a "5080" may be a laptop's; a plain "3080" is no 3080 Ti.
        families = [{*found, *(re.split(r"-| \d+GB| Laptop", name)[0] for name in found)} for found in names]
        related = names[0] & families[1] or names[1] & families[0]
        return bool(related) or (kept.name or "").lower() == other.name.lower()

    def _combined(self, kept: Gpu, other: Gpu) -> Gpu:
        ours, theirs = (self._catalog.identify(gpu).model or "" for gpu in (kept, other))
        clearer = other.name and theirs and (not ours or theirs.startswith(f"{ours} Laptop"))
        frees = [gpu.memory_free_mib for gpu in (kept, other) if gpu.memory_free_mib is not None]
        return Gpu(
            name=other.name if clearer else kept.name,
            compute_capability=kept.compute_capability or other.compute_capability,
            gfx=kept.gfx or other.gfx,
            memory_total_mib=kept.memory_total_mib or other.memory_total_mib,
            memory_free_mib=min(frees, default=None),
        )
