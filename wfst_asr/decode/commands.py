"""The result of hearing a sentence of a grammar: its text, slots, confidence, or its rejection."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wfst_asr.core.result import Alternative, Result, SlotDetail, Word
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.confidence import gather_evidence, probabilities
from wfst_asr.decode.decoder import Heard
from wfst_asr.decode.scrutiny import reconsidered
from wfst_asr.lattice.sentences import best_sentences

if TYPE_CHECKING:
    from wfst_asr.grammar.slots import Parse

_RIVALS = 6  # sentences that share out the probability, unless more are asked for


class _Rival(NamedTuple):
    parse: "Parse"
    share: float


def command_result(heard: Heard) -> Result:
    """Return a match, or a `no_match` that says why and what came closest."""
    decoder, spoken = heard.decoder, heard.spoken()
    if not len(heard.background):
        return Result(
            "no_match", reason="the audio is empty, or too short to hold speech", nearest=""
        )
    parse = decoder.compiled.parser.parse(spoken) if heard.path and heard.path.complete else None
    if parse is None:
        reason = "no whole sentence of the grammar fits the audio"
        return Result(
            "no_match", reason=reason, nearest=" ".join(w for w in spoken if w != GARBAGE)
        )

    evidence = gather_evidence(heard.segments, heard.background, heard.earlier)
    word_fits, fit = probabilities(evidence, decoder.model.settings.confidence)
    fit = reconsidered(fit, heard, evidence)
    rivals = _rivals(heard, parse)
    text = _text(parse)
    confidence = round(
        fit * sum(r.share for r in rivals if _meaning(r.parse) == _meaning(parse)), 4
    )
    if decoder.threshold is not None and confidence < decoder.threshold:
        reason = f"confidence {confidence:.2f} is below the threshold of {decoder.threshold:.2f}"
        return Result("no_match", confidence=confidence, reason=reason, nearest=text)

    frames = heard.segments.word_frames().tolist()

    def span(first: int, end: int) -> tuple[float, float]:
        if first < end:
            return heard.seconds(frames[first][0]), heard.seconds(frames[end - 1][1])
        moment = heard.seconds(frames[first - 1][1] if first else frames[0][0] if frames else 0)
        return moment, moment

    def sure_of(first: int, end: int) -> float:
        """Words are right at least as often as their whole sentence is."""
        return max(fit, float(word_fits[first:end].min())) if first < end else fit

    agreement = _agreement(parse, rivals)
    words = [
        Word(written, *span(first, end), round(sure_of(first, end) * share, 4))
        for (written, first, end), share in zip(parse.tokens, agreement, strict=True)
        if written != GARBAGE and first < end
    ]
    wildcards = {
        name: dict(zip(("start", "end"), span(*parse.slot_spans[name]), strict=True))
        for name in parse.wildcard_slots
    }
    details = {
        name: _slot_detail(name, value, rivals, sure_of(*parse.slot_spans.get(name, (0, 0))))
        for name, value in parse.slots.items()
    }
    result = Result(
        "match", text, confidence, parse.rule, parse.slots | wildcards, parse.tags, words,
        slot_details=details,
    )  # fmt: skip
    count = decoder.options.nbest
    return replace(result, nbest=_alternatives(rivals, fit)[:count]) if count else result


def _text(parse: "Parse") -> str:
    return " ".join(written for written, _, _ in parse.tokens if written != GARBAGE)


def _meaning(parse: "Parse") -> object:
    """Return what an application acts on, so that "a" against "an" casts no doubt on an order."""
    return (parse.rule, parse.slots, parse.tags) if parse.slots else _text(parse)


def _rivals(heard: Heard, best: "Parse") -> list[_Rival]:
    """Return the sentences that the lattice holds, with their shares of its probability."""
    decoder, lattice = heard.decoder, heard.lattice
    if lattice is None:
        return [_Rival(best, 1.0)]
    costs = lattice.costs(decoder.pruning.acoustic_scale)
    count = max(_RIVALS, 2 * decoder.options.nbest)
    found = best_sentences(
        lattice.num_nodes, lattice.source, lattice.target, lattice.word, costs, count
    )
    shares = np.exp([found[0][1] - cost for _, cost in found])
    winner, compiled = tuple(heard.segments.words.tolist()), decoder.compiled
    parses = (
        best if labels == winner else compiled.parser.parse([compiled.words[n] for n in labels])
        for labels, _ in found
    )
    pairs = zip(parses, (shares / shares.sum()).tolist(), strict=True)
    return [_Rival(parse, share) for parse, share in pairs if parse is not None]


def _agreement(best: "Parse", rivals: list[_Rival]) -> list[float]:
    """Return, for each written word, the share of the sentences that have it in that place."""
    written = [token[0] for token in best.tokens]
    shares = np.zeros(len(written))
    for parse, share in rivals:
        if parse is best:
            shares += share
            continue
        from rapidfuzz.distance import Indel

        for run in Indel.opcodes(written, [token[0] for token in parse.tokens]):
            if run.tag == "equal":
                shares[run.src_start : run.src_end] += share
    return shares.tolist()


def _slot_detail(name: str, value: Any, rivals: list[_Rival], fit: float) -> SlotDetail:
    def share_of(wanted: Any) -> float:
        return round(fit * sum(r.share for r in rivals if r.parse.slots.get(name) == wanted), 4)

    others = [other for r in rivals if (other := r.parse.slots.get(name)) not in (value, None)]
    if not others:
        return SlotDetail(share_of(value))
    runner_up = max(others, key=share_of)
    return SlotDetail(share_of(value), runner_up, share_of(runner_up))


def _alternatives(rivals: list[_Rival], fit: float) -> list[Alternative]:
    by_text: dict[str, list[_Rival]] = {}
    for rival in rivals:
        by_text.setdefault(_text(rival.parse), []).append(rival)
    return [
        Alternative(text, round(fit * sum(r.share for r in same), 4), same[0].parse.slots)
        for text, same in by_text.items()
    ]
