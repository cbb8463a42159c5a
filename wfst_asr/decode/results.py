"""From hypotheses to the `Result` that users get."""

from collections.abc import Iterable
from dataclasses import replace

from wfst_asr.core.result import Result
from wfst_asr.decode.commands import NO_SPEECH, command_result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.text import text_result


def result_of(decoder: Decoder, pieces: Iterable[Hypothesis], *, tell_heard: bool = True) -> Result:
    """Return the result for what `decode_recording` yielded, or for one hypothesis in a list."""
    if decoder.writer is not None:
        return text_result(map(decoder.writer.words, pieces), decoder.threshold)
    if decoder.compiled.grammar is None:
        from wfst_asr.decode.dictation import dictation_result

        return dictation_result(pieces)
    (hypothesis,) = pieces
    result = command_result(hypothesis)
    return with_heard(result, hypothesis) if tell_heard else result


def with_heard(result: Result, hypothesis: Hypothesis) -> Result:
    """Add the free text of what was said to a `no_match`, if there is a second pass to give it."""
    if result.status != "no_match" or hypothesis.windows is None:
        return result
    if result.reason == NO_SPEECH:
        return replace(result, heard="")
    from wfst_asr.decode.proposals import proposed_words

    texts = (proposed_words(hypothesis, window) for window in hypothesis.windows)
    return replace(result, heard=" ".join(word for words in texts for word in words))
