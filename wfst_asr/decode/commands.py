"""The result of decoding one sentence of a grammar."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from wfst_asr.core.result import Alternative, Result, SlotDetail, Word
from wfst_asr.core.words import GARBAGE
from wfst_asr.decode.candidates import Candidate, choose, meaning_of, text_of
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.verification import verdict_of
from wfst_asr.decode.verifier import Verdict

if TYPE_CHECKING:
    from wfst_asr.grammar.slots import Parse

NO_SPEECH = "no speech was heard"
SEVERAL = "; the audio seems to hold several sentences, and --stream gives a result for each"
_BREAK = 0.6  # seconds: of a pause that parts sentences, and of the least speech that is one


def command_result(hypothesis: Hypothesis) -> Result:
    """Return a match, or a `no_match` that says why and what came closest."""
    decoder, spoken, path = hypothesis.decoder, hypothesis.spoken(), hypothesis.path
    if not len(hypothesis.reference):
        reason = "the audio is empty, or too short to hold speech"
        return Result("no_match", reason=reason, nearest="")
    if path is None:
        return Result("no_match", reason=NO_SPEECH, nearest="")
    parse = decoder.compiled.parser.parse(spoken) if path.complete else None
    if parse is None:
        nearest = " ".join(word for word in spoken if word != GARBAGE)
        return _no_match(hypothesis, "no whole sentence of the grammar fits the audio", nearest)
    hypothesis, candidates, reading = choose(hypothesis, parse)
    fillings = []
    if GARBAGE in hypothesis.spoken():
        from wfst_asr.decode import wildcards

        fillings = wildcards.fillings_of(hypothesis)
    verdict, parse = verdict_of(hypothesis, reading, fillings), candidates[0].parse
    same = (c.share for c in candidates if c.homophone or meaning_of(c.parse) == meaning_of(parse))
    confidence = round(verdict.sentence * sum(same), 4)
    if decoder.threshold is not None and confidence < decoder.threshold:
        reason = f"confidence {confidence:.2f} is below the threshold of {decoder.threshold:.2f}"
        return replace(_no_match(hypothesis, reason, text_of(parse)), confidence=confidence)
    result = replace(_match(hypothesis, parse, verdict, candidates), confidence=confidence)
    return wildcards.with_wildcard_text(result, parse, hypothesis, fillings) if fillings else result


def _no_match(hypothesis: Hypothesis, reason: str, nearest: str) -> Result:
    if not (stretches := hypothesis.speech(_BREAK)):
        return Result("no_match", reason=NO_SPEECH, nearest="")
    several = sum(np.diff(runs).sum() >= _BREAK for runs in stretches) > 1
    return Result("no_match", reason=reason + (SEVERAL if several else ""), nearest=nearest)


def _match(
    hypothesis: Hypothesis, parse: "Parse", verdict: Verdict, candidates: list[Candidate]
) -> Result:
    frames, seconds = hypothesis.segments.word_frames().tolist(), hypothesis.seconds

    def span(first: int, end: int) -> tuple[float, float]:
        if first < end:
            return seconds(frames[first][0]), seconds(frames[end - 1][1])
        moment = seconds(frames[first - 1][1] if first else frames[0][0] if frames else 0)
        return moment, moment

    def sure_of(first: int, end: int) -> float:
        return float(verdict.words[first:end].prod()) if first < end else verdict.sentence

    agreement = _agreement(parse, candidates)
    words = [
        Word(written, *span(first, end), round(sure_of(first, end) * share, 4))
        for (written, first, end), share in zip(parse.tokens, agreement, strict=True)
        if first < end
    ]
    wildcards = {
        name: dict(zip(("start", "end"), span(*parse.slot_spans[name]), strict=True))
        for name in parse.wildcard_slots
    }
    details = {
        name: _slot_detail(name, value, candidates, sure_of(*parse.slot_spans.get(name, (0, 0))))
        for name, value in parse.slots.items()
    }
    count = hypothesis.decoder.options.nbest
    return Result(
        "match", text_of(parse), 0.0, parse.rule, parse.slots | wildcards, parse.tags, words,
        slot_details=details,
        nbest=_alternatives(candidates, verdict.sentence)[:count] if count else None,
    )  # fmt: skip


def _agreement(best: "Parse", candidates: list[Candidate]) -> list[float]:
    """Return, for each written word, the share of the sentences that have it in that place."""
    written = [token[0] for token in best.tokens]
    shares = np.zeros(len(written))
    for parse, share, homophone in candidates:
        if homophone:
            shares += share
            continue
        from rapidfuzz.distance import Indel

        for run in Indel.opcodes(written, [token[0] for token in parse.tokens]):
            if run.tag == "equal":
                shares[run.src_start : run.src_end] += share
    return shares.tolist()


def _slot_detail(name: str, value: Any, candidates: list[Candidate], fit: float) -> SlotDetail:
    said = [(value if c.homophone else c.parse.slots.get(name), c.share) for c in candidates]

    def share_of(wanted: Any) -> float:
        return round(fit * sum(share for own, share in said if own == wanted), 4)

    others = [other for other, _ in said if other not in (value, None)]
    if not others:
        return SlotDetail(share_of(value))
    runner_up = max(others, key=share_of)
    return SlotDetail(share_of(value), runner_up, share_of(runner_up))


def _alternatives(candidates: list[Candidate], fit: float) -> list[Alternative]:
    by_text: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        by_text.setdefault(text_of(candidate.parse), []).append(candidate)
    return [
        Alternative(text, round(fit * sum(c.share for c in same), 4), same[0].parse.slots)
        for text, same in by_text.items()
    ]
