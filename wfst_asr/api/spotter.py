"""Spotting keywords and wake phrases, in files and streams."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.live import Chunk, Intake, Layout
from wfst_asr.audio.read import AudioSource, read_blocks
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import serial_blas
from wfst_asr.decode.spotting import Detection, Phrases, Watch
from wfst_asr.grammar.load import grammar_from_phrases
from wfst_asr.grammar.nodes import Choice, Repeat, Rule, Wildcard
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.tree import Grammar
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.entries import LexiconsArg

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P
    from wfst_asr.lexicon.rules import RulesArg

DEFAULT_SENSITIVITY = 0.5


class Spotter:
    """Finds phrases within any speech. It never changes, so threads may share it.

    Args:
        phrases: One phrase or several, as written.
        sensitivity: From 0 to 1; higher finds more, with more false alarms. A phrase is reported
            if its confidence is at least 1 - sensitivity.
        model, lexicon, rules, g2p, language, fast, pretrained: As for `Recognizer`.
    """

    def __init__(
        self,
        phrases: str | Iterable[str],
        *,
        sensitivity: float = DEFAULT_SENSITIVITY,
        model: ModelArg = DEFAULT_MODEL,
        lexicon: LexiconsArg = (),
        rules: "RulesArg | None" = None,
        g2p: "PathArg | G2P | None" = None,
        language: str | None = None,
        fast: bool = False,
        pretrained: PathArg | None = None,
    ) -> None:
        if not 0 <= sensitivity <= 1:
            raise AsrError(f"the sensitivity cannot be {sensitivity}", "give a value from 0 to 1")
        wanted = grammar_from_phrases([phrases] if isinstance(phrases, str) else phrases)
        loop = Repeat(Choice((wanted.rules["phrases"].body, Wildcard())), 0, None)
        model = load_model(model).with_settings(pause_cost=0.0)  # phrases may come at any time
        recognizer = Recognizer(
            Grammar({"phrases": Rule(loop, "phrases")}, ("phrases",)),
            model=model, lexicon=lexicon, rules=rules, g2p=g2p, lattice_beam=0, language=language,
            fast=fast, pretrained=pretrained,
        )  # fmt: skip
        parser = Parser(wanted, recognizer.graph.readings)
        if parser.parse([]) is not None:
            raise AsrError("one of the phrases has nothing to say aloud", "write it in words")
        self.phrases = Phrases(recognizer.decoder, parser)
        self._threshold = 1 - sensitivity
        self.sample_rate = recognizer.model.frontend.sample_rate

    def spot(self, audio: AudioSource, sample_rate: int | None = None) -> list[Detection]:
        """Return each occurrence in a file, or in samples at `sample_rate`, in order of time."""
        blocks = read_blocks(audio, self.sample_rate, sample_rate=sample_rate)
        return list(self.stream(self.sample_rate).results(blocks))

    def stream(
        self, sample_rate: int = 16000, *, channels: int = 1, encoding: str = "PCM_16"
    ) -> "SpotterStream":
        """Open a stream for live audio, whose chunks are as for `Recognizer.stream`."""
        intake = Intake(Layout(sample_rate, channels, encoding), self.sample_rate)
        return SpotterStream(self.phrases, intake, self._threshold)


class SpotterStream:
    """One live signal, from `Spotter.stream`. One thread at a time may use it."""

    def __init__(self, phrases: Phrases, intake: Intake, threshold: float) -> None:
        self._phrases, self._intake, self._threshold = phrases, intake, threshold
        self._watch = Watch(phrases)

    def feed(self, chunk: Chunk) -> list[Detection]:
        """Take more audio, and return the occurrences that have ended."""
        with serial_blas():
            return self._sure(self._watch.feed(self._intake.feed(chunk)))

    def finish(self) -> list[Detection]:
        """End the audio, and return the occurrences that `feed` has not. The stream can go on."""
        with serial_blas():
            found = self._watch.feed(self._intake.finish()) + self._watch.finish()
        self._watch = Watch(self._phrases, self._watch.seconds)
        return self._sure(found)

    def results(self, chunks: Iterable[Chunk]) -> Iterator[Detection]:
        """Feed every chunk and then finish, yielding each occurrence as soon as it is known."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _sure(self, found: list[Detection]) -> list[Detection]:
        return [detection for detection in found if detection.confidence >= self._threshold]
