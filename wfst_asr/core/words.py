"""When two written words count as the same word, and the one word that is special."""

import unicodedata

GARBAGE = "<garbage>"
"""The word in G that stands for any stretch of speech."""

_APOSTROPHES = str.maketrans("’‘ʼ", "'''")


def fold(word: str) -> str:
    """Return the form under which a word is looked up and compared: lower case, composed."""
    if word.isascii():
        return word.lower()
    return unicodedata.normalize("NFC", word.lower()).translate(_APOSTROPHES)
