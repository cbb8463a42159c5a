"""Words of any language in a model's phones: espeak-ng's sounds, each replaced by its nearest."""

import re
import unicodedata
from collections.abc import Sequence

from wfst_asr.core.language import primary_language
from wfst_asr.core.phones import ANY_SPEECH, PhoneSet
from wfst_asr.g2p.espeak import STRESS_MARKS, transcribe_words
from wfst_asr.lexicon.entries import Pronunciation
from wfst_asr.lexicon.ipa import ARPABET, VOWELS, is_arpabet
from wfst_asr.lexicon.spoken import ELIDING, combined

MAX_VARIANTS = 8
_VARIANT_PROBABILITY = 0.5


def _table(text: str) -> dict[str, list[str]]:
    pairs = (entry.strip().split(" ", 1) for entry in text.split(","))
    return {unicodedata.normalize("NFD", sound): ways.split("/") for sound, ways in pairs}


# A sound that lies between English ones takes each neighbour: one that keeps its place of
# articulation, and one that keeps its manner or rounding. `lexicon.ipa` has the other sounds.
_NEAREST = _table("""
    a AA/AH, aː AA, e EY/EH, eː EY/IY, o OW/AO, ɔ AO/OW, y UW/IY, ʏ UH/IH, ø UW/ER, œ AH/ER,
    ɨ IH/IY, ɯ UW/UH, ɵ UH/AH, ɜ AH/ER, ɜː ER, ɐ AH/AA, ɔø OY, œy AW/OY, ʌʊ AW, ε EH,
    ɑ̃ AA N/AO, ã AA N/AH, ɐ̃ AH N/AH, ɔ̃ OW N/OW, õ OW N/OW, ɛ̃ AE N/AE, ẽ EY N/EY,
    œ̃ AH N/AE, ĩ IY N/IY, ũ UW N/UW, ɐ̃ʊ̃ AW/AW N,
    β B/V, ð DH/D, ɣ G/, x HH/K, χ HH/K, X HH/K, ç SH/HH, c K/CH, ɟ G/JH, ʝ Y/JH, ʎ L Y/Y,
    ɲ N Y/N, ɥ W/Y, ʋ V/W, ʁ R/HH, ʀ R/HH, ɾ R/D, ɽ R/D, ɬ L/SH, ɕ SH/S, ʦ T S, ʲ /Y, A AA,
    r̝ R ZH/ZH""")

# The English phones that forced alignment chose most often for each sound, in 40 Common Voice clips
# of each language (not those of benchmarks/languages.py), with the usual textbook choice.
_ACCENTS = {
    "de": _table("""
        a AH/AA, eː IH/EY, oː OW/UW, ɔ AO/AH, ʊ UH/OW, ə AH/, r HH/R, ɾ HH/R, ɐ̯ /AH, x HH/F"""),
    "es": _table("""
        a AH/AA, e IH/EH/EY, p P/B, t T/D, d DH/D, ð DH/, β V/W, ɾ D/R, θ S/TH, ʎ Y/JH"""),
    "fr": _table("""
        a AH/AE/AA, e EY/IY, ɛ EH/EY, o OW/UW, ɔ OW/AO, ə IH/AH/, ɑ̃ AO/OW/AO N, ɔ̃ OW/UW/OW N,
        ɛ̃ AA/AH N/AE, œ̃ AH/AH N, p P/B, ʁ HH//R"""),
}

_STRESS = dict(zip(STRESS_MARKS, "12", strict=True))


def foreign_pronunciations(
    words: Sequence[str], language: str, phones: PhoneSet | None
) -> dict[str, tuple[Pronunciation, ...]]:
    """Return up to MAX_VARIANTS ways to say each word, in ARPAbet or in a model's IPA phones."""
    family = primary_language(language)
    substitute = _Substitutes(family, phones)
    lexicon = {}
    for word, forms in zip(words, _native_forms(words, language), strict=True):
        ranked = [combined(substitute(form, at) for at in range(len(form))) for form in forms]
        in_turn = (ways[rank] for rank in range(MAX_VARIANTS) for ways in ranked if ways[rank:])
        distinct = [way for way in dict.fromkeys(tuple(way.split()) for way in in_turn) if way]
        lexicon[word] = tuple(
            Pronunciation(way, _VARIANT_PROBABILITY if rank else 1.0)
            for rank, way in enumerate(distinct[:MAX_VARIANTS])
        )
    return lexicon


def _native_forms(words: Sequence[str], language: str) -> list[list[tuple[str, ...]]]:
    """Return each word's IPA phones alone and, in French, before a vowel, which is liaison."""
    family = primary_language(language)
    elided = [family in ELIDING and word.endswith("'") for word in words]
    texts = [word + "a" * cut for word, cut in zip(words, elided, strict=True)]
    forms = [
        [sum(said, ())[: -1 if cut else None]]
        for said, cut in zip(transcribe_words(texts, language), elided, strict=True)
    ]
    if family == "fr":
        linked = transcribe_words((f"{word} a" for word in words), language)
        for own, said in zip(forms, linked, strict=True):
            if len(phones := sum(said[:-1], ())) > len(own[0]):
                own.append(own[0] + phones[-1:])
    return forms


class _Substitutes:
    """Gives the runs of a model's phones that may stand for one phone of a word."""

    def __init__(self, family: str, phones: PhoneSet | None) -> None:
        self._family = family
        self._table = {sound: [phone] for sound, phone in ARPABET.items()}
        self._table |= _NEAREST | _ACCENTS.get(family, {})
        self._sounds = re.compile("|".join(sorted(self._table, key=len, reverse=True)))
        self._own = () if phones is None or is_arpabet(phones) else phones.names[ANY_SPEECH + 1 :]
        # A model of IPA phones takes the one that English would hear as the same.
        self._by_english: dict[str, str] = {}
        for name in sorted(self._own, key=lambda name: (name in ARPABET, -len(name), name)):
            self._by_english[self._english(name)[0]] = name

    def __call__(self, word: tuple[str, ...], at: int) -> list[str]:
        sound = word[at].lstrip(STRESS_MARKS)
        if sound in self._own:
            return [sound]
        following = self._english("".join(word[at + 1 : at + 2]))[0].partition(" ")[0]
        if self._family == "de" and sound in "rɾ" and following not in VOWELS:
            sound = "ɐ̯"
        ways = self._english(sound)
        if self._own:
            runs = (way.split() for way in ways if set(way.split()) <= self._by_english.keys())
            return [" ".join(map(self._by_english.__getitem__, run)) for run in runs] or [""]
        return [_with_stress(way, _STRESS.get(word[at][0], "0")) for way in ways]

    def _english(self, sound: str) -> list[str]:
        """Return runs of ARPAbet phones. Tones, length and aspiration have none."""
        plain = re.sub(r"(?<=.)[ɜ\d]$|(?<=[ptks.ɕ])h", "", unicodedata.normalize("NFD", sound))
        parts = dict.fromkeys(self._sounds.findall(plain))  # a doubled letter is a long sound
        return combined(self._table[part] for part in parts)


def _with_stress(run: str, stress: str) -> str:
    """Give the stress to the first vowel of a run of ARPAbet phones, and none to the others."""
    digits = iter(stress)
    return " ".join(p + next(digits, "0") if p in VOWELS else p for p in run.split())
