"""Language tags, and the words for numbers by the Unicode CLDR's rules."""

import re
from functools import cache, lru_cache
from typing import Any

from wfst_asr.core.errors import AsrError
from wfst_asr.core.words import fold

LANGUAGE_TAG = r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{1,8})*"
_UNSAID = {"de": r"^ein(?=hundert|tausend)"}  # what CLDR writes and speakers often leave out


def primary_language(tag: str) -> str:
    """Return a tag without its region or script: de for de-CH."""
    return tag.lower().replace("_", "-").partition("-")[0]


def is_english(tag: str) -> bool:
    """Tell whether a language tag, such as en or en-GB, names English."""
    return primary_language(tag) in ("en", "eng", "english")


def require_tag(tag: str) -> str:
    """Return a language tag unchanged; raise AsrError if it is not shaped like one."""
    if not (re.fullmatch(LANGUAGE_TAG, tag) or is_english(tag)):
        raise AsrError(f"{tag!r:.40} is not a language tag", "write one such as de, fr or pt-BR")
    return tag


@cache
def _engine(language: str) -> Any:
    from unicode_rbnf import RbnfEngine

    supported = RbnfEngine.get_supported_languages()
    family = primary_language(language)
    names = language.replace("-", "_"), "no" if family == "nb" else family  # CLDR's for Bokmål
    return next((RbnfEngine.for_language(name) for name in names if name in supported), None)


@lru_cache(maxsize=1 << 14)
def spell_out(number: str, language: str, purpose: str = "CARDINAL") -> tuple[str, ...]:
    """Return CLDR's CARDINAL, ORDINAL or YEAR forms of digits; none if it has no rule for them."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    if (engine := _engine(language)) is None:
        return ()
    try:
        result = engine.format_number(
            number if "." in number else int(number), FormatPurpose[purpose]
        )
    except (RbnfError, ValueError, RecursionError):
        return ()
    forms = [result.text, *sorted(result.text_by_ruleset.values())]
    if unsaid := _UNSAID.get(primary_language(language)):
        forms.insert(1, re.sub(unsaid, "", result.text))
    spaced = (" ".join(re.findall(r"[^\s,-]+", fold(form))) for form in forms)
    return tuple(dict.fromkeys(filter(None, spaced)))
