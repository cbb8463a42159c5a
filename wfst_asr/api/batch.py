"""Recognising many recordings: the one loop, with speakers and lattice files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.audio.read import AudioSource, describe_audio, name_of, read_blocks
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.core.progress import track, track_audio
from wfst_asr.core.result import Result
from wfst_asr.corpus.recordings import Recording, files_for, is_file
from wfst_asr.corpus.utterance import Utterance, Voice
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.recording import decode_recording, transcribe_recording
from wfst_asr.decode.results import result_of
from wfst_asr.decode.speakers import can_adapt, for_speaker

if TYPE_CHECKING:
    from wfst_asr.api.lattices import Rescorer
    from wfst_asr.api.recognizer import Recognizer

Item = TypeVar("Item")


def results_for(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None,
    name: Callable[[Item], str | None],
) -> Iterator[Result]:
    """Yield each item's result in order, named. A fault gives an `error`, and the rest go on."""

    def attempt(item: Item) -> Result:
        try:
            with serial_blas():
                return replace(work(item), audio=name(item))
        except AsrError as error:
            return Result("error", audio=name(item), reason=str(error))

    return in_order(attempt, items, jobs)


def transcribe_sources(
    decoder: Decoder, recordings: Iterable[AudioSource | Utterance], jobs: int | None
) -> Iterator[Result]:
    """Do the work of `Recognizer.transcribe_all`."""
    if isinstance(recordings, str | bytes | PathLike):
        problem = "transcribe_all takes a list of recordings, and was given a single one"
        raise AsrError(problem, "call transcribe, or put it in a list")

    def source(item: AudioSource | Utterance) -> AudioSource:
        return item.audio if isinstance(item, Utterance) else item

    def transcribe(item: AudioSource | Utterance) -> Result:
        part = item.part if isinstance(item, Utterance) else {}
        blocks = read_blocks(source(item), decoder.model.frontend.sample_rate, **part)
        return transcribe_recording(decoder, blocks)

    return results_for(transcribe, recordings, jobs, lambda item: name_of(source(item)))


def transcribe_batch(
    recognizer: "Recognizer",
    recordings: Sequence[Recording],
    *,
    sample_rate: int | None = None,
    jobs: int | None = None,
    adapt: bool = True,
    mbr: bool = False,
    rescore: "Rescorer | None" = None,
    lattice_folder: PathArg | None = None,
    lattice_format: str = "slf",
) -> Iterator[Result]:
    """Yield a result for each of `list_recordings`, in order; unreadable audio gives an `error`.

    Args:
        sample_rate: That of raw 16-bit audio.
        adapt: Whether a first pass that decides may fit each known speaker, or each clip of text.
        mbr: Whether to choose the words of least risk in place of the best path.
        rescore: To apply to each lattice before words are chosen.
        lattice_folder, lattice_format: Where to save each recording's lattice, and its extension.
    """
    if (mbr or rescore) and recognizer.grammar is not None:
        raise AsrError("--mbr and --rescore are for n-grams, not grammars", "leave them out")
    if with_lattices := bool(mbr or rescore or lattice_folder is not None):
        from wfst_asr.api.lattices import require_lattices

        require_lattices(recognizer)
    files: Sequence[Path | None] = [None] * len(recordings)
    if lattice_folder is not None:
        files = files_for(recordings, lattice_folder, lattice_format)
    plain = recognizer.decoder if adapt else recognizer.decoder.changed(adapt=False)
    # A pipe cannot be read twice, so it tells nothing of its speaker.
    known = [u for u, source, _ in recordings if u.speaker and source != "-" and is_file(u.audio)]
    if known and sample_rate is not None and can_adapt(plain):
        raise AsrError("speakers cannot be adapted to on raw audio", "use WAV, or --no-adapt")
    decoders, rate = speaker_decoders(plain, known, jobs=jobs), plain.model.frontend.sample_rate
    across, within = (jobs, 1) if len(recordings) > 1 else (1, jobs)

    def transcribe(task: tuple[Recording, Path | None]) -> Result:
        (utterance, source, _), file = task
        decoder = decoders.get(utterance.voice, plain)
        blocks = read_blocks(source, rate, sample_rate=sample_rate, **utterance.part)
        if across == 1:
            blocks = track_audio(blocks, rate, source, lambda: _seconds(utterance))
        if with_lattices:
            pieces = decode_recording(decoder, blocks, within)
            return _through_lattices(decoder, pieces, file, mbr, rescore)
        return transcribe_recording(decoder, blocks, within)

    tasks = zip(recordings, files, strict=True)
    return results_for(transcribe, tasks, across, lambda task: task[0].source)


def transcribe_corpus(
    recognizer: "Recognizer",
    utterances: Sequence[Utterance],
    *,
    jobs: int | None = None,
    adapt: bool = True,
) -> dict[str, Result]:
    """Return each utterance's result by id, in order, as `transcribe_batch` gives it."""
    recordings = [Recording(utterance, str(utterance.audio), True) for utterance in utterances]
    results = transcribe_batch(recognizer, recordings, jobs=jobs, adapt=adapt)
    results = track(results, "Recognising", total=len(utterances))
    return {u.id: result for u, result in zip(utterances, results, strict=True)}


def speaker_decoders(
    decoder: Decoder, utterances: Sequence[Utterance], *, jobs: int | None = None
) -> dict[Voice, Decoder]:
    """Return a decoder adapted to each known speaker and session, where adapting can help."""
    spoken, rate = dict[Voice, list[Utterance]](), decoder.model.frontend.sample_rate
    for utterance in utterances:
        if utterance.speaker:
            spoken.setdefault(utterance.voice, []).append(utterance)
    if not (spoken and can_adapt(decoder)):
        return {}

    def pieces(utterance: Utterance) -> Iterator[Floats]:
        with suppress(AsrError):  # decoding it will say why
            blocks = read_blocks(utterance.audio, rate, **utterance.part)
            yield from (samples for _, samples in cut_at_pauses(blocks, rate))

    def fit(own: list[Utterance]) -> Decoder:
        return for_speaker(decoder, lambda: chain.from_iterable(map(pieces, own)))

    with serial_blas():
        fitted = track(in_order(fit, spoken.values(), jobs), "Adapting", total=len(spoken))
        return dict(zip(spoken, fitted, strict=True))


def _through_lattices(
    decoder: Decoder,
    pieces: Iterable[Hypothesis],
    file: Path | None,
    mbr: bool,
    rescore: "Rescorer | None",
) -> Result:
    from wfst_asr.api.lattices import save_lattice
    from wfst_asr.decode.dictation import dictation_result, lattice_of
    from wfst_asr.lattice.words import WordLattice

    kept: list[WordLattice] = []

    def lattices(hypothesis: Hypothesis) -> WordLattice:
        lattice = lattice_of(hypothesis, rescore)
        kept.extend([lattice] if file else [])
        return lattice

    if decoder.compiled.grammar is None:
        result = dictation_result(pieces, lattices=lattices, mbr=mbr)
    else:
        (hypothesis,) = pieces
        result, kept = result_of(decoder, [hypothesis]), [lattice_of(hypothesis)]
    if file:
        save_lattice(WordLattice.joined(kept), file)
    return result


def _seconds(utterance: Utterance) -> float | None:
    with suppress(AsrError):
        if utterance.span is None and is_file(utterance.audio):
            return describe_audio(utterance.audio).seconds
    return None
