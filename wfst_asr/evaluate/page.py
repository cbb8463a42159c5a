"""An alignment as one HTML file that plays its recording and highlights each word."""

import base64
import io
import re
from collections import deque
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template

import soundfile

from wfst_asr.audio.read import AudioSource, read_blocks
from wfst_asr.core.result import Result, Span, Word
from wfst_asr.corpus.alignment import Alignment

_RATE = 24_000
_BLANK_LINE = r"\n[^\S\n]*\n"
_DOUBTFUL = 0.5  # a word with less confidence is more likely wrong than right
_PARAGRAPH_PAUSE, _PARAGRAPH_WORDS = 0.6, 60  # both end a paragraph, if the text has none


def format_page(
    result: Result,
    audio: AudioSource,
    *,
    title: str = "Alignment",
    sample_rate: int | None = None,
) -> str:
    """Return a page that needs no other file. It holds the audio as Opus."""
    packed = io.BytesIO()
    with soundfile.SoundFile(packed, "w", _RATE, 1, "OPUS", format="OGG") as sound:
        for block in read_blocks(audio, _RATE, sample_rate=sample_rate):
            sound.write(block)
    missing = sum(word.start is None for word in result.words)
    summary = (
        f"Words aligned: {len(result.words) - missing:,}. "
        f"Doubtful: {sum(map(_is_doubtful, result.words)):,}. Not spoken: {missing:,}. "
        f"Stretches of extra speech: {len(result.extra or ()):,}."
    )
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary=escape(f"{summary} Note: {result.reason}." if result.reason else summary),
        text="\n".join(_pieces(Alignment.of(result))),
        audio=base64.b64encode(packed.getbuffer()).decode(),
    )
    return page.encode(errors="backslashreplace").decode()  # a file name need not be UTF-8


def _pieces(result: Alignment) -> Iterator[str]:
    """Yield the words in paragraphs, with speakers' names and extra speech in their places."""
    text = "" if result.subtitles else result.transcript
    parting = re.compile(_BLANK_LINE if re.search(_BLANK_LINE, text.strip()) else r"\n")
    has_paragraphs = bool(parting.search(text.strip()))
    extra, reached, count, before = deque(result.extra or ()), 0.0, 0, None
    for word in result.words:
        while extra and word.start is not None and extra[0].start < word.start:
            yield _extra(extra.popleft())
        new_speaker = word.speaker != (before and before.speaker)
        if has_paragraphs and before:
            ends = bool(parting.search(text[before.char_end : word.char_start]))
        else:
            ends = count >= _PARAGRAPH_WORDS and (word.start or 0) - reached >= _PARAGRAPH_PAUSE
        if before and (ends or new_speaker):
            yield '</p><p dir="auto">'
            count = 0
        if new_speaker and word.speaker:
            yield f"<b>{escape(word.speaker)}:</b>"
        yield _word(word)
        reached, count, before = word.end or reached, count + 1, word
    yield from map(_extra, extra)


def _is_doubtful(word: Word) -> bool:
    return word.start is not None and word.confidence < _DOUBTFUL


def _word(word: Word) -> str:
    if word.start is None or word.end is None:
        return f'<del title="not spoken">{escape(word.text)}</del>'
    phones = " ".join(phone.text for phone in word.phones or ())
    tip = escape(f"{word.start:.2f} s, confidence {word.confidence:.2f}, {phones}")
    kind = ' class="doubtful"' * _is_doubtful(word)
    return f'<span{kind} {_playable(word)} title="{tip}">{escape(word.text)}</span>'


def _extra(span: Span) -> str:
    return f"<ins {_playable(span)}>{span.end - span.start:.1f} s of extra speech</ins>"


def _playable(item: Word | Span) -> str:
    return f'tabindex="0" data-start="{item.start}" data-end="{item.end}"'
