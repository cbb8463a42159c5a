"""An alignment as one HTML file that plays its recording and highlights each word."""

import base64
import io
from collections import deque
from collections.abc import Iterator
from html import escape
from importlib.resources import files
from string import Template

import soundfile

from wfst_asr.audio.read import AudioSource, read_blocks
from wfst_asr.core.result import Result, Span, Word

_RATE = 24_000
_PARAGRAPH_PAUSE, _PARAGRAPH_WORDS = 0.6, 60  # a paragraph ends once it has both


def format_page(
    result: Result,
    audio: AudioSource,
    *,
    title: str = "Alignment",
    sample_rate: int | None = None,
    span: tuple[float, float] | None = None,
) -> str:
    """Return a page that needs no other file. It holds the audio as Opus."""
    packed = io.BytesIO()
    with soundfile.SoundFile(packed, "w", _RATE, 1, "OPUS", format="OGG") as sound:
        for block in read_blocks(audio, _RATE, sample_rate=sample_rate, span=span):
            sound.write(block)
    missing = sum(word.start is None for word in result.words)
    summary = (
        f"Words aligned: {len(result.words) - missing:,}. Not spoken: {missing:,}. "
        f"Stretches of extra speech: {len(result.extra or ()):,}."
    )
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(title),
        summary=escape(f"{summary} Note: {result.reason}." if result.reason else summary),
        text="\n".join(_pieces(result)),
        audio=base64.b64encode(packed.getbuffer()).decode(),
    )
    return page.encode(errors="backslashreplace").decode()  # a file name need not be UTF-8


def _pieces(result: Result) -> Iterator[str]:
    """Yield the words, with extra speech in its place among them."""
    extra, reached, count = deque(result.extra or ()), 0.0, 0
    for word in result.words:
        if word.start is None or word.end is None:
            yield f'<del title="not spoken">{escape(word.text)}</del>'
            continue
        while extra and extra[0].start < word.start:
            yield _extra(extra.popleft())
        if count >= _PARAGRAPH_WORDS and word.start - reached >= _PARAGRAPH_PAUSE:
            yield '</p><p dir="auto">'
            count = 0
        yield _word(word)
        reached, count = word.end, count + 1
    yield from map(_extra, extra)


def _word(word: Word) -> str:
    phones = " ".join(phone.text for phone in word.phones or ())
    tip = escape(f"{word.start:.2f} s, confidence {word.confidence:.2f}, {phones}")
    times = f'data-start="{word.start}" data-end="{word.end}"'
    return f'<span {times} title="{tip}">{escape(word.text)}</span>'


def _extra(span: Span) -> str:
    times = f'data-start="{span.start}" data-end="{span.end}"'
    return f"<ins {times}>{span.end - span.start:.1f} s of extra speech</ins>"
