"""The aligner that users hold."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import TYPE_CHECKING

from wfst_asr.audio.read import AudioSource
from wfst_asr.compiler.sources import pronouncer_for, rules_for
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order
from wfst_asr.core.result import Result
from wfst_asr.corpus.read import Utterance, read_corpus
from wfst_asr.corpus.turns import Transcript
from wfst_asr.decode.align.recording import AlignOptions, RecordingAligner, parts_of
from wfst_asr.decode.align.sound import SoundScorer
from wfst_asr.decode.second_pass import open_second_pass
from wfst_asr.interop.models import DEFAULT_MODEL, ModelArg, load_model
from wfst_asr.lexicon.overlay import LexiconsArg
from wfst_asr.lexicon.rules import RulesArg

if TYPE_CHECKING:
    from wfst_asr.g2p.model import G2P


class Aligner:
    """Finds when each word of a text is spoken, and where the speech differs from the text.

    It never changes, so threads may share it.

    Args:
        model: A file or a bundled name.
        lexicon: Pronunciations that go over the model's own.
        rules: Context rules.
        g2p: From `train-g2p`, to guess unknown words with.
        language: The tag of the texts' language, if it is not the model's.
        fast: Whether to do without the second pass.
        pretrained: Where the second pass's checkpoint comes from.
        adapt: Whether, with no second pass, to fit the voice and align again where there is doubt.
    """

    def __init__(
        self,
        model: ModelArg = DEFAULT_MODEL,
        *,
        lexicon: LexiconsArg = (),
        rules: RulesArg | None = None,
        g2p: "PathArg | G2P | None" = None,
        language: str | None = None,
        fast: bool = False,
        pretrained: PathArg | None = None,
        adapt: bool = True,
    ) -> None:
        self.model = model = load_model(model)
        pronouncer = pronouncer_for(model, lexicon, g2p, language)
        pronouncer.pronounce(["a"])  # what is lacking for the language is an error now
        scorer = SoundScorer(model, None if fast else open_second_pass(model, pretrained), adapt)
        self._aligner = RecordingAligner(
            scorer, pronouncer, rules_for(model, rules), language or model.language
        )

    def align(
        self,
        audio: AudioSource,
        text: str | PathLike[str] | Sequence[Transcript],
        sample_rate: int | None = None,
        *,
        span: tuple[float, float] | None = None,
        strict: bool = False,
        ipa: bool = False,
        punctuation: bool = True,
        channel: int | None = None,
    ) -> Result:
        """Align a file, a binary file object, or samples at `sample_rate`.

        Args:
            text: The transcript itself, a `Path` to text, subtitles or a TextGrid, or what
                `read_parts` made of one.
            span: A start and an end in seconds. Times then count from that start, and a
                TextGrid's own are not used.
            strict: Trust the transcript, and give times to every word.
            ipa: Write phones in IPA.
            punctuation: Keep the marks around each word.
            channel: The only one to hear, from 1.

        Raises:
            AsrError: The audio is unreadable or too short for the text, or the text has no words.
        """
        options = AlignOptions(strict, ipa, punctuation, channel)
        return self._aligner.align(audio, parts_of(text), options, sample_rate, span)

    def align_corpus(
        self,
        corpus: PathArg | Iterable[Utterance],
        *,
        jobs: int | None = None,
        strict: bool = False,
        ipa: bool = False,
        punctuation: bool = True,
        channel: int | None = None,
    ) -> Iterator[tuple[Utterance, Result]]:
        """Yield each utterance with its result, in order, using every core unless `jobs` is set.

        Times are those of the whole recording. An utterance that cannot be aligned has the status
        `error`, and the rest go on. The other arguments are as for `align`.
        """
        options = AlignOptions(strict, ipa, punctuation, channel)
        listed = read_corpus(corpus) if isinstance(corpus, str | PathLike) else corpus
        return in_order(lambda u: (u, self._aligner.align_utterance(u, options)), listed, jobs)
