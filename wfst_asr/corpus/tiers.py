"""What a TextGrid's tiers mean, by the conventions of the Montreal Forced Aligner."""

import logging
import re
from dataclasses import replace

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE_NAME
from wfst_asr.corpus.lines import Interval
from wfst_asr.corpus.textgrid import Tier, read_tiers
from wfst_asr.corpus.turns import Transcript

_log = logging.getLogger(__name__)
_APART = r"(?<![^\W_])(?:{})(?![^\W_])"
_SENTENCES = re.compile(
    _APART.format("(?:sentence|utterance|phrase|transcript(?:ion)?|text)s?"), re.I
)
_WORDS = re.compile(_APART.format("words?|ort(?:ho(?:graphy)?)?"), re.I)
_PHONES = re.compile(_APART.format("phone(?:me|tic)?s?|phn|phon|segments?") + "|^MAU$", re.I)
_PAUSES = {"", "sil", "sp", "pau", "spn", "<sil>", "<eps>", "<p:>", "#", "_", "{sl}"}
_WORD_MARGIN = 0.5  # seconds by which the times on a tier of single words may be wrong


def read_turns(path: PathArg, name: str | None = None) -> list[Transcript]:
    """Return what is said in each interval of the speakers' tiers, or of the tier `name`, by time.

    The speakers' tiers are those named for sentences, or else for words, or else all but phones
    and notes. The rest of a tier's name is its speaker's.
    """
    tiers = read_tiers(path)
    speakers = _speakers(tiers)
    chosen = speakers if name is None else _named(tiers, name, path)
    if not any(map(_said, chosen)) and any(map(_said, _matching(tiers, _PHONES))) and not name:
        problem = "the TextGrid has phones but no words"
        raise SourceError(path, None, problem, "add a tier named words")
    found = []
    for tier in chosen:
        speaker = _WORDS.sub("", _SENTENCES.sub("", tier.name)).strip(" -_:") or None
        place = (speakers.index(tier), len(speakers)) if tier in speakers else (0, 1)
        said = _said(tier)
        if said and _WORDS.search(tier.name) and not any(" " in each.text for each in said):
            if len(speakers) == len(chosen) == 1:
                return [Transcript.of(" ".join(each.text for each in said), speaker)]
            said = _phrases(said, tier.intervals[-1].end)
        for text, start, end in said:
            found.append(replace(Transcript.of(text, speaker, (max(start, 0), end)), tier=place))
    return sorted(found, key=lambda each: each.span or ())


def read_phones(path: PathArg, name: str | None = None) -> list[Interval]:
    """Return the tier `name`, or the one named for phones. A blank interval is silence."""
    tiers = read_tiers(path)
    if name is not None:
        chosen = _named(tiers, name, path)
    elif not (chosen := _matching(tiers, _PHONES)):
        problem = f"none of its tiers ({_names(tiers)}) is named for phones"
        raise SourceError(path, None, problem, "name the tier phones")
    if len(chosen) > 1:
        _log.warning("%s: using the first of the tiers %s", path, _names(chosen))
    return [i._replace(text=i.text or SILENCE_NAME) for i in chosen[0].intervals]


def _speakers(tiers: list[Tier]) -> list[Tier]:
    """A speaker who says nothing is among them, and keeps a channel."""
    for pattern in _SENTENCES, _WORDS:
        if any(map(_said, named := _matching(tiers, pattern))):
            return named
    return [t for t in tiers if not _PHONES.search(t.name) and t.name.lower() != "notes"]


def _said(tier: Tier) -> list[Interval]:
    spoken = (each for each in tier.intervals if each.text.lower() not in _PAUSES)
    return [each._replace(text=" ".join(each.text.split())) for each in spoken]


def _phrases(words: list[Interval], latest: float) -> list[Interval]:
    """Join words that are close in time, and leave a margin around each group."""
    groups: list[list[Interval]] = []
    for word in words:
        if not groups or word.start - groups[-1][-1].end > 2 * _WORD_MARGIN:
            groups.append([])
        groups[-1].append(word)
    return [
        Interval(
            " ".join(word.text for word in group),
            group[0].start - _WORD_MARGIN,
            min(group[-1].end + _WORD_MARGIN, latest),
        )
        for group in groups
    ]


def _matching(tiers: list[Tier], pattern: re.Pattern[str]) -> list[Tier]:
    return [tier for tier in tiers if pattern.search(tier.name)]


def _named(tiers: list[Tier], name: str, path: PathArg) -> list[Tier]:
    if chosen := [tier for tier in tiers if tier.name.lower() == name.lower()]:
        return chosen
    problem = f"there is no interval tier named {name}"
    raise SourceError(path, None, problem, f"choose from: {_names(tiers)}")


def _names(tiers: list[Tier]) -> str:
    return ", ".join(tier.name for tier in tiers)
