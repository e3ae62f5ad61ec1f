"""Tells what people say about this machine from what they say about another one, or were merely advised."""

import re

from gpucombo_server.engine.readers.paste.claims import Trust

_CLAUSE_END = re.compile(r"[.;!?] |\0|,? but |, (?=now|never|then|and now)| whereas | while | however|但|不过")
_ADVICE = re.compile(
    r"\b(?:recommend\w*|suggest\w*|advi[sc]e\w*|should i|do i need|must i|please (?:install|use|upgrade|update)"
    r"|(?:readme|docs?|guide|tutorial|paper|repo|someone|people|forum|they) (?:says?|said|wants?|uses?|lists?|asks?)"
    r"|requires?|needs?|expected|at least|minimum|told (?:me )?to|supports?|up to|(?:trained|tested) (?:with|on)"
    r"|(?:can't|cannot|don't want to|rather not) (?:\w+ )?(?:to|use))\b|建议|推荐|要求|需要"
)
_ELSEWHERE_BEFORE = re.compile(
    r"\b(?:(?:works?|worked|working|runs|ran|ok|okay|fine|no (?:problems?|issues?|trouble))(?: fine| well| ok)?"
    r" (?:on|with|under|in)"
    r"|(?:other|another|old|older|previous|second|colleague'?s?|friend'?s?)"
    r" (?:machine|pc|box|server|desktop|laptop|node|card|gpu|env\w*)"
    r"|previously|used to|before|earlier|first|originally|(?:built|compiled) on|tried|never with|instead of|not"
    r"|(?:\w*graded|moved|switched|went|migrated) from|replac\w+ (?:my|a|an|the))\b|之前|以前|另一台"
)
_ELSEWHERE_AFTER = re.compile(
    r"[^,]{0,24}?"
    r"(?:\b(?:works|worked|runs|ran|uses the gpus?|(?:is|was) (?:fine|ok|okay)"
    r"|ha[sd] no (?:problem|issue|trouble))\b|正常|没问题)"
)
_CORRECTION = re.compile(
    r"\b(?:(?:sorry|oops|correction|my (?:mistake|bad))\W{1,3}(?:actually,? )?"
    r"(?:it(?: is|'s)|i have|the (?:card|gpu) is)"
    r"|i meant)(?: actually)?(?: an?| the)? $"
)
_REACH = 60


def trust_at(flat: str, start: int, end: int, usual: Trust) -> Trust | None:
    """The trust due to a typed statement, by the clause around it. None when it is advice."""
    before = _CLAUSE_END.split(flat[max(start - _REACH, 0) : start])[-1]
    after = _CLAUSE_END.split(flat[end : end + _REACH])[0]
    if (advice := _last(_ADVICE, before)) and _governs(before[advice.end() :]):
        return None
    elsewhere = _last(_ELSEWHERE_BEFORE, before)
    if (elsewhere and _governs(before[elsewhere.end() :])) or _ELSEWHERE_AFTER.match(after):
        return Trust.aside
    return usual


def is_a_correction(flat: str, start: int) -> bool:
    return bool(_CORRECTION.search(flat[max(start - _REACH, 0) : start]))


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(reversed(list(pattern.finditer(text))), None)


def _governs(between: str) -> bool:
    """Whether a cue still applies after these words: "upgraded from A to B" says nothing against B."""
    return len(between.split()) <= 5 and not re.search(
        r",|\d\S* .{0,12}\b(?:to|with a|for a) |\b(?:i have|i am|i'm|now|or (?:higher|newer|later|above))\b", between
    )
