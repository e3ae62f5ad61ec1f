"""Reads what the text around an error tells: where it came from, what it advises, and what has been tried."""

import re
from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from gpucombo.probe.matching import blanked
from gpucombo_server.engine.catalog import Catalog, Package
from gpucombo_server.engine.catalog.symbols import exporters
from gpucombo_server.engine.diagnosis.culprits import CulpritFinder
from gpucombo_server.engine.diagnosis.facts import Error, Pointers
from gpucombo_server.engine.diagnosis.matcher import Hit
from gpucombo_server.engine.diagnosis.table import Table
from gpucombo_server.engine.model.environment import UNNAMED, Environment
from gpucombo_server.engine.readers.paste import Paste
from gpucombo_server.engine.readers.paste.phrases import Phrases

MOST_COMPONENTS, MOST_REQUIREMENTS = 2, 4
REQUIREMENT = re.compile(r"([a-z][a-z0-9_-]{0,60})((?:==|>=|<=|<|>)[0-9]{1,4}(?:\.[0-9]{1,4}){0,3}(?:\.post[0-9])?)")
SYMBOL = r"[A-Za-z_][A-Za-z0-9_]{0,600}(?:,\sversion\slib[A-Za-z0-9_.]{0,40}[0-9])?"
_UNDEFINED = re.compile(rf"undefined\ssymbol:?\s({SYMBOL})")
_ADVICE = re.compile(
    r"\b(?:consider|try setting|please (?:set|use|pass)|you (?:can|may|could|should)|run the following|to (?:fix|"
    r"avoid|disable|enable)|for debugging|set \S+ (?:for|to)|by (?:setting|running)|solution|hint)\b"
)
_ADVISED_INSTALL = re.compile(
    r"(?:run the following|please (?:run|install|upgrade|update|downgrade)|you can (?:run|install|upgrade|fix)|to fix"
    r"|try:|try running|by running|(?:install|upgrade|update) (?:it )?(?:with|using|via))"
    r".{0,80}?pip3? install ((?:[^\s]{1,80} ?){1,6})"
)
_NAME, _VERSION = r"([a-z][\w-]{1,40})", r"(?:==| |-| v| version )(\d{1,4}(?:\.\d{1,4}){1,3})(?![.\d]*\d)"
_WORKED = [
    re.compile(
        rf"(?<!not )(?<!n't )\b(?:works|worked|(?:ran|runs|was|is) fine) (?:\w+ )?(?:with|on|under) {_NAME}{_VERSION}"
    ),
    re.compile(rf"(?<![\w-]){_NAME}{_VERSION}\S{{0,8}} (?:works|worked|(?:ran|runs|was|is) fine)\b(?! with| on| only)"),
    re.compile(
        rf"(?:downgrading|going back|reverting) (?:to )?{_NAME}(?: to)?{_VERSION}\S{{0,8}} (?:fix|solv|help|work)"
    ),
]
# Python prints a warning with the file that gave it, and then that line of code.
_WARNING = re.compile(
    r"(?m)^\S{1,300}\.py:\d+: \w{0,30}Warning: .{0,600}\n(?:(?!.*(?:Error|File |Traceback)).{1,200}\n)?"
)
_BEFORE_A_MATCH, _AFTER_A_MATCH = 40, 200


def named_package(catalog: Catalog, hits: Sequence[Hit]) -> Package | None:
    """The one that an error is about in so many words: a pattern's group `package`."""
    names = (canonicalize_name(hit.groups["package"]) for hit in hits if "package" in hit.groups and not hit.survived)
    owners = ((name, catalog.owners.get(name)) for name in names)
    # Who asks for onnxruntime does not want onnxruntime-gpu.
    return next((owner for name, owner in owners if owner and name not in owner.cpu_aliases), None)


class PointerReader:
    def __init__(self, catalog: Catalog, table: Table) -> None:
        self._catalog, self._table = catalog, table
        self._culprits = CulpritFinder(catalog)
        self._clues = Phrases((name, clue.phrases) for name, clue in table.clues.items())
        self._component_phrases = Phrases((name, each.phrases) for name, each in table.components.items())
        self._component_names = Phrases((name, each.names) for name, each in table.components.items())

    def read(self, error: Error, environment: Environment) -> Pointers:
        paste, hits = error.paste, [hit for hit in error.hits if not hit.survived]
        clues = tuple(dict.fromkeys(name for name, _ in self._clues.found(paste)))
        failure = _without_other_warnings(paste, hits)
        return Pointers(
            culprit=self._culprit(error, failure, hits, clues, environment),
            clues=clues,
            components=self._components(failure, hits),
            symbol=self._symbol(paste),
            tried=tuple(dict.fromkeys(self._tried(paste))),
            advised=self._known(word for m in _ADVISED_INSTALL.finditer(paste.flat) for word in m[1].split()),
            worked=self._known(f"{m[1]}=={m[2]}" for pattern in _WORKED for m in pattern.finditer(paste.flat)),
        )

    def _culprit(
        self, error: Error, paste: Paste, hits: Sequence[Hit], clues: Sequence[str], environment: Environment
    ) -> Package | None:
        catalog = self._catalog
        if error.probe:
            return catalog.owners.get(error.probe.package or "")
        if asked := named_package(catalog, hits):
            return None if asked.kind in ("framework", "library") else asked
        if stated := next(
            (h.signature.package for h in hits if h.signature.package and not h.signature.harmless), None
        ):
            return catalog.packages[stated]
        # Ollama holds ggml too, and no Python package can mend it.
        if named := self._culprits.named_in(paste, hits, by_its_own_name="other-program" in clues):
            return named
        runtimes = [item.package for item in environment.packages if item.package.kind == "runtime"]
        # A framework that brings its own libraries never asks for an outdated one.
        libraries = (catalog.libraries.named(hit.groups["library"]) for hit in hits if "library" in hit.groups)
        outdated = environment.framework.package.cpu_builds and any(found and found.outdated for found in libraries)
        return runtimes[0] if len(runtimes) == 1 and (outdated or environment.framework.package is UNNAMED) else None

    def _components(self, paste: Paste, hits: Sequence[Hit]) -> tuple[str, ...]:
        """Those in the error's own lines, and then the others by their distance from it."""
        starts = [hit.start for hit in hits if not hit.signature.harmless]
        if not starts:
            return ()
        start, message = starts[0], Paste("\n".join(_message_at(paste, start) for start in starts))
        # Of two in one message, the longer phrase says more.
        own = sorted(self._component_phrases.found(message), key=lambda found: -len(found[1]))
        others = sorted(self._component_phrases.found(paste), key=lambda found: _distance(paste, found[1], start))
        names = dict.fromkeys(name for name, _ in (*own, *self._component_names.found(message), *others))
        return tuple(dict.fromkeys(self._narrowest(name, [*names]) for name in names))[:MOST_COMPONENTS]

    def _narrowest(self, name: str, found: Sequence[str]) -> str:
        """cuBLASLt says more than cuBLAS, and that more than the CUDA runtime."""
        parts = (other for other in found if name in self._wider(other))
        return self._narrowest(part, found) if (part := next(parts, None)) else name

    def _wider(self, name: str) -> Iterator[str]:
        if whole := self._table.components[name].part_of:
            yield whole
            yield from self._wider(whole)

    def _symbol(self, paste: Paste) -> str | None:
        """The first, since the others may follow from it. A name that no release exports may be private."""
        match = _UNDEFINED.search(paste.text) if "undefined symbol" in paste.flat else None
        stated = " ".join(match[1].split()) if match else ""
        return stated if stated and exporters(self._catalog, stated) else None

    def _tried(self, paste: Paste) -> Iterator[str]:
        """Many errors advise a setting, which does not show that it is set."""
        for setting in self._table.settings:
            for match in re.finditer(rf"{re.escape(setting)}(?![\w-])", paste.text) if setting in paste.text else ():
                if not _ADVICE.search(paste.flat, max(match.start() - 120, 0), match.end() + 20):
                    yield setting

    def _known(self, words: Iterator[str]) -> tuple[str, ...]:
        """They end up in commands, so only the catalog's names and plain version numbers pass."""
        found = []
        for match in filter(None, (REQUIREMENT.fullmatch(word.strip("\"'.,")) for word in words)):
            name = canonicalize_name("torch" if match[1] == "pytorch" else match[1])
            if self._catalog.knows(name):
                found.append(name + match[2])
        return tuple(dict.fromkeys(found))[:MOST_REQUIREMENTS]


def _without_other_warnings(paste: Paste, hits: Sequence[Hit]) -> Paste:
    """A package that merely warned is not where an unknown error came from."""
    if "Warning: " not in paste.text or not all(hit.signature.catch_all or hit.signature.harmless for hit in hits):
        return paste
    starts = [hit.start for hit in hits if not hit.signature.harmless]
    spans = [m.span() for m in _WARNING.finditer(paste.text) if not any(m.start() <= at < m.end() for at in starts)]
    return Paste(blanked(paste.text, ((start, end - 1) for start, end in spans)))


def _message_at(paste: Paste, start: int) -> str:
    """Its line, and not much more where a paste has lost its line breaks."""
    before, after = paste.text[max(start - _BEFORE_A_MATCH, 0) : start], paste.text[start : start + _AFTER_A_MATCH]
    return before.rpartition("\n")[2] + after.partition("\n")[0]


def _distance(paste: Paste, phrase: str, start: int) -> int:
    before, after = paste.flat.rfind(phrase, 0, start), paste.flat.find(phrase, start)
    return min(abs(start - place) for place in (before, after) if place >= 0) if max(before, after) >= 0 else 0
