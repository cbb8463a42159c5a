"""A word's phones in its own language, from the espeak-ng library of the `languages` extra."""

import ctypes
import os
import re
import threading
from collections.abc import Iterable
from functools import cache

from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.core.language import primary_language

STRESS_MARKS = "ˈˌ"

# From espeak-ng's speak_lib.h.
_SYNCHRONOUS, _DONT_EXIT, _UTF8, _IPA = 2, 0x8000, 1, 0x02
_SEPARATOR = "_"
_LOCK = threading.Lock()  # the library has one voice and one buffer


class _VoiceQuery(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p), ("languages", ctypes.c_char_p), ("identifier", ctypes.c_char_p),
        ("traits", ctypes.c_ubyte * 4), ("score", ctypes.c_int), ("spare", ctypes.c_void_p),
    )  # fmt: skip


def transcribe_words(texts: Iterable[str], language: str) -> list[list[tuple[str, ...]]]:
    """Return for each text the IPA phones of each word that espeak-ng reads in it.

    A stressed vowel begins with one of STRESS_MARKS. Raises AsrError if the extra is missing or
    the language is unknown.
    """
    with _LOCK:
        library = _library()
        tags = language.lower().replace("_", "-"), primary_language(language)
        queries = (ctypes.byref(_VoiceQuery(languages=tag.encode())) for tag in tags)
        if not any(library.espeak_SetVoiceByProperties(query) == 0 for query in queries):
            remedy = "use a tag that it has, or give every word with --lexicon"
            raise AsrError(f"espeak-ng does not know the language {language}", remedy)
        return [_words(library, text) for text in texts]


def espeak_phones(words: Iterable[str], language: str) -> dict[str, tuple[str, ...]]:
    """Return each word's IPA phones without stress, leaving out the words that have none."""
    asked = list(dict.fromkeys(words))
    phones = (
        tuple(phone.lstrip(STRESS_MARKS) for word in said for phone in word)
        for said in transcribe_words(asked, language)
    )
    return {word: found for word, found in zip(asked, phones, strict=True) if found}


def _words(library: ctypes.CDLL, text: str) -> list[tuple[str, ...]]:
    data = re.sub(r"[\0-\x1f\[\]]", " ", text).encode(errors="replace")  # these start commands
    position, clauses = ctypes.c_char_p(data), []
    while position.value:
        mode = _IPA | ord(_SEPARATOR) << 8
        clauses.append(library.espeak_TextToPhonemes(ctypes.byref(position), _UTF8, mode) or b"")
    ipa = re.sub(r"\([\w-]*\)|-", "", b" ".join(clauses).decode(errors="ignore"))  # as in (en)
    words = (tuple(filter(None, word.split(_SEPARATOR))) for word in ipa.split())
    return [kept for word in words if (kept := tuple(p for p in word if p.strip(STRESS_MARKS)))]


@cache
def _library() -> ctypes.CDLL:
    loader = require_extra("espeakng_loader", "languages")
    library = ctypes.CDLL(loader.get_library_path())
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    data = os.fsencode(loader.get_data_path())
    if library.espeak_Initialize(_SYNCHRONOUS, 0, data, _DONT_EXIT) <= 0:
        remedy = "install the languages extra again, in a folder with a shorter path"
        raise AsrError(f"espeak-ng cannot read its data in {loader.get_data_path()}", remedy)
    return library
