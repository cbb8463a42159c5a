"""Hearing free text twice: quickly, to learn the voice, and then through its transform."""

from dataclasses import replace
from functools import cached_property

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.core.arrays import Floats
from wfst_asr.decode.decoder import Decoder, Heard, Options
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.model.model import Model

_NARROWING = 0.75, 0.25  # of the beam and of max_active, in a quick pass
_SHORTEST_SECONDS, _LEAST_FRAMES = 1.5, 100  # of audio, and of speech
_PRIOR_FRAMES = 1500.0  # one clip could teach a full matrix its own mistakes


class TwoPassDecoder(Decoder):
    """Adapts to each clip on its own. Streams use it as they would any decoder."""

    def hear(self, samples: Floats, start: float = 0.0) -> Heard:
        from wfst_asr.adaptation.gaussians import gaussians_of
        from wfst_asr.adaptation.speaker import Sample, fit_frontend, speech_frames

        model, frontend = self.model, self.model.frontend
        quick, adapted = self._passes
        if len(samples) >= _SHORTEST_SECONDS * frontend.sample_rate:
            path = quick.with_frontend(frontend).hear(samples).path
            clips = [Sample(frontend.filterbank.power(samples), path.frame_pdfs())] if path else []
            if speech_frames(model, clips) >= _LEAST_FRAMES:
                gmm = gaussians_of(adapted.model)
                own = fit_frontend(model, gmm, clips, rounds=1, prior_frames=_PRIOR_FRAMES)
                return adapted.with_frontend(own).hear(samples, start)
        return super().hear(samples, start)

    @cached_property
    def _passes(self) -> tuple[Decoder, Decoder]:
        model = self.model
        adapted = replace(model, emissions=model.speaker_adapted or model.emissions)
        quick = Decoder(model, self.compiled, quick_options(self))
        return quick, Decoder(adapted, self.compiled, self.options)


def decoder_for(model: Model, graph: CompiledGraph, options: Options) -> Decoder:
    """Return a decoder that takes two passes if the options, the graph and the model allow."""
    able = graph.grammar is None and isinstance(model.speaker_adapted, DiagonalGmm)
    return (TwoPassDecoder if able and options.adapt else Decoder)(model, graph, options)


def quick_options(decoder: Decoder) -> Options:
    """Return a decoder's options, narrowed for a pass that only feeds adaptation."""
    beam, active = decoder.pruning.beam, decoder.pruning.max_active
    return replace(
        decoder.options, beam=beam * _NARROWING[0], max_active=1 + int(active * _NARROWING[1]),
        lattice_beam=0, nbest=0,
    )  # fmt: skip
