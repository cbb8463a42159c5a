"""Recognising a corpus with each known speaker's own transform."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from wfst_asr.adaptation.speaker import Sample, fit_frontend, speech_frames
from wfst_asr.api.recognizer import Recognizer
from wfst_asr.api.second_pass import quick_options
from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.audio.read import read_blocks
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.core.progress import track
from wfst_asr.core.result import Result
from wfst_asr.corpus.utterance import Utterance, Voice
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.recording import hear_recording, result_of
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import Frontend

_LEAST_FRAMES = 300  # with less speech than this, a speaker is decoded as anyone would be
_ENOUGH_FRAMES = 4000, 20_000  # of speech: for a rough transform, and for the one that it leads to
_MOST_SECONDS = 300.0  # of each speaker's audio that a quick pass listens to


def transcribe_corpus(
    recognizer: Recognizer,
    utterances: Sequence[Utterance],
    *,
    jobs: int | None = None,
    adapt: bool = True,
) -> dict[str, Result]:
    """Return each utterance's result by id, in order. Unreadable audio has the status `error`.

    With `adapt`, two quick passes over the start of each known speaker's audio yield their
    transform. Any other clip is recognised as `Recognizer.transcribe` would.
    """
    recognizer = recognizer if adapt else recognizer.with_options(adapt=False)
    decoders = speaker_decoders(recognizer, utterances, jobs=jobs)

    def attempt(utterance: Utterance) -> Result:
        own = decoders.get(utterance.voice, recognizer.decoder)
        try:
            result = result_of(own, hear_recording(own, _blocks(utterance, own.model.frontend)))
        except AsrError as error:
            result = Result("error", reason=str(error))
        return replace(result, audio=str(utterance.audio))

    with serial_blas():
        results = track(in_order(attempt, utterances, jobs), "Recognising", total=len(utterances))
        return {u.id: result for u, result in zip(utterances, results, strict=True)}


def speaker_decoders(
    recognizer: Recognizer, utterances: Sequence[Utterance], *, jobs: int | None = None
) -> dict[Voice, Decoder]:
    """Return a decoder for each known speaker and session to which the model could be adapted."""
    plain, spoken = recognizer.decoder, dict[Voice, list[Utterance]]()
    for utterance in utterances:
        if utterance.speaker:
            spoken.setdefault(utterance.voice, []).append(utterance)
    model = plain.model
    gmm = model.speaker_adapted or model.emissions
    if not (spoken and plain.options.adapt) or not isinstance(gmm, DiagonalGmm):
        return {}
    fitted_model, options = replace(model, emissions=gmm), quick_options(plain)
    quick, again = (Decoder(each, plain.compiled, options) for each in (model, fitted_model))
    adapted = Decoder(fitted_model, plain.compiled, plain.options)

    def fit(own: list[Utterance]) -> Decoder | None:
        frontend = model.frontend.for_speaker(_pieces(own, model.frontend))
        first = quick.with_frontend(frontend)
        samples = list(_quick_pass(first, own, _ENOUGH_FRAMES[0]))
        if speech_frames(model, samples) < _LEAST_FRAMES:
            return None if frontend is model.frontend else plain.with_frontend(frontend)
        second = again.with_frontend(fit_frontend(first.model, gmm, samples))
        samples = list(_quick_pass(second, own, _ENOUGH_FRAMES[1])) or samples
        return adapted.with_frontend(fit_frontend(first.model, gmm, samples))

    with serial_blas():
        fitted = track(in_order(fit, spoken.values(), jobs), "Adapting", total=len(spoken))
        return {name: own for name, own in zip(spoken, fitted, strict=True) if own is not None}


def _quick_pass(decoder: Decoder, utterances: Sequence[Utterance], enough: int) -> Iterator[Sample]:
    """Yield what the decoder hears and does not reject, until there is enough to adapt on."""
    model, frames, seconds = decoder.model, 0, 0.0
    for audio in _pieces(utterances, model.frontend):
        if (sample := recognised(decoder, audio)) is not None:
            frames += speech_frames(model, [sample])
            yield sample
        seconds += len(audio) / model.frontend.sample_rate
        if frames >= enough or seconds >= _MOST_SECONDS:
            return


def recognised(decoder: Decoder, audio: Floats) -> Sample | None:
    """Return a clip with the pdfs of its best path, or None if the decoder rejects it."""
    heard = decoder.hear(audio)
    if heard.path is None or not len(heard.background):
        return None
    if decoder.threshold is not None and result_of(decoder, [heard]).status != "match":
        return None
    return Sample(decoder.model.frontend.filterbank.power(audio), heard.path.frame_pdfs())


def _pieces(utterances: Sequence[Utterance], frontend: Frontend) -> Iterator[Floats]:
    """Yield the utterances' audio cut at pauses, passing over what cannot be read."""
    for utterance in utterances:
        with suppress(AsrError):
            cut = cut_at_pauses(_blocks(utterance, frontend), frontend.sample_rate)
            yield from (part for _, part in cut)


def _blocks(utterance: Utterance, frontend: Frontend) -> Iterator[Floats]:
    return read_blocks(utterance.audio, frontend.sample_rate, span=utterance.span)
