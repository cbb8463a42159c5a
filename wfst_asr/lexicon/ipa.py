"""IPA transcriptions as phones: ARPAbet with stress for English, else the symbols themselves."""

import re
import unicodedata

from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import PhoneSet, unstressed

# Sounds that English lacks go to the phone an English speaker would put in their place.
VOWELS = {
    "AA": "ɑ a ɒ ɶ", "AE": "æ", "AH": "ə ʌ ɐ ɘ ɤ ɵ", "AO": "ɔ", "AW": "aʊ ɑʊ æʊ au",
    "AY": "aɪ ɑɪ ʌɪ ai", "EH": "ɛ", "ER": "ɚ ɝ ɜ ɜr ɜɹ ɝr ə˞ ɜ˞ ø œ", "EY": "eɪ ɛɪ ei e",
    "IH": "ɪ ɨ ᵻ", "IY": "i", "OW": "oʊ əʊ ou o", "OY": "ɔɪ oɪ ɔi oi", "UH": "ʊ ʏ ᵿ",
    "UW": "u ʉ ɯ y",
}  # fmt: skip
_CONSONANTS = {
    "B": "b β ɓ", "CH": "tʃ ʧ tɕ ʨ", "D": "d ɾ ɖ ɗ", "DH": "ð", "F": "f ɸ", "G": "g ɡ ɣ ɠ ɢ",
    "HH": "h ɦ ç ħ", "JH": "dʒ ʤ dʑ ʥ ɟ", "K": "k x q c χ", "L": "l ɫ ɭ ɬ ʎ", "M": "m ɱ",
    "N": "n ɲ ɳ ɴ", "NG": "ŋ", "P": "p", "R": "r ɹ ɻ ʁ ʀ ɽ", "S": "s", "SH": "ʃ ʂ ɕ",
    "T": "t ʈ", "TH": "θ", "V": "v ʋ", "W": "w ʍ ɥ", "Y": "j ʝ", "Z": "z", "ZH": "ʒ ʐ ʑ",
}  # fmt: skip
ARPABET = {
    symbol: phone for phone, group in (VOWELS | _CONSONANTS).items() for symbol in group.split()
}
_STRESS = {"ˈ": "1", "'": "1", "ˌ": "2"}
_BREAKS = " .-‿|‖/[]()"
_LENGTH_AND_COLOUR = "ːˑ:ʰʲʷˠˤʼʔ"
_SYLLABIC = "\u0329"
_TIES = "\u0361\u035c"


def is_arpabet(phones: PhoneSet) -> bool:
    """Tell whether a phone set is made of CMUdict's phones, or most of them."""
    return sum(phones.find(vowel) is not None for vowel in VOWELS) > len(VOWELS) / 2


def is_ipa(phones: PhoneSet) -> bool:
    """Tell whether a phone set is written in IPA: it has letters of that alphabet's own."""
    return any("ɐ" <= char <= "ʯ" for name in phones.names for char in name)


def arpabet_to_ipa(phone: str) -> str:
    """Return an ARPAbet phone in IPA, without stress marks, and any other phone unchanged."""
    usual = {"AH1": "ʌ", "AH2": "ʌ", "ER1": "ɝ", "ER2": "ɝ", "G": "ɡ", "R": "ɹ"}
    return usual.get(phone) or (VOWELS | _CONSONANTS).get(unstressed(phone), phone).split()[0]


def ipa_to_arpabet(ipa: str) -> tuple[str, ...]:
    """Return the nearest ARPAbet phones, vowels with stress digits. Raises AsrError."""
    text = "".join(map(_plain, unicodedata.normalize("NFC", ipa)))
    text = re.sub(f"(.){_SYLLABIC}", r"ə\1", text)
    marked = any(mark in text for mark in _STRESS)
    stress, at = "0", 0
    phones: list[str] = []
    while at < len(text):
        symbol = text[at : at + 2] if text[at : at + 2] in ARPABET else text[at]
        at += len(symbol)
        if symbol in _STRESS:
            stress = _STRESS[symbol]
        elif symbol not in _BREAKS:
            if (phone := ARPABET.get(symbol)) is None:
                raise AsrError(f"{symbol!r} in {ipa!r} is not an IPA sound", "write it in IPA")
            if phone in VOWELS:
                if not marked and symbol not in "əɚ":  # unmarked: the first full vowel takes it
                    stress, marked = "1", True
                phone, stress = phone + stress, "0"
            if phone == "R" and phones[-1:] == ["AH0"]:
                phones[-1] = "ER0"  # as CMUdict writes an unstressed vowel before r
            else:
                phones.append(phone)
    return tuple(phones)


def split_ipa(ipa: str, phones: PhoneSet | None) -> tuple[str, ...]:
    """Cut IPA into the longest symbols that `phones` has, or else into letters with their marks."""
    names = sorted(phones.names if phones else (), key=len, reverse=True)
    letter = f"(?:.[{_TIES}])?.[\u0300-\u036f{_LENGTH_AND_COLOUR[:-1]}]*"
    pattern = re.compile("|".join([*map(re.escape, names), letter]))
    pieces = re.split(f"[{re.escape(_BREAKS + ''.join(_STRESS))}\\s]", ipa)
    return tuple(symbol for piece in pieces for symbol in pattern.findall(piece))


def _plain(char: str) -> str:
    if char in ARPABET or char == _SYLLABIC:
        return char
    base = unicodedata.normalize("NFD", char)[0]
    return "" if unicodedata.combining(base) or base in _LENGTH_AND_COLOUR else base
