import itertools
import math
import re

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.emissions.ctc import Ctc
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.interop.ctc import ctc_model

FRAMING = Filterbank(16000, 400, 320)
TOKENS = ["<pad>", "<unk>", "|", *"ABCDEFGHIJKLMNOPQRSTUVWXYZ'"]


def model_of(log_posteriors, tokens=TOKENS, **options):
    """Return a model whose network says this whatever it hears, and a clip of that length."""
    rows = log_posteriors.astype(np.float32)
    clip = np.random.default_rng(0).uniform(-0.1, 0.1, 80 + 320 * len(rows)).astype(np.float32)
    return ctc_model(lambda _: rows, tokens, 0, FRAMING, **options), clip


def sure_of(frames):
    """Return `model_of` a network that is sure of one character in each frame; - is the blank."""
    rows = np.full((len(frames), len(TOKENS)), -12.0)
    rows[range(len(frames)), [0 if c == "-" else TOKENS.index(c.upper()) for c in frames]] = 0
    return model_of(rows)


def spoken(text):
    return sure_of("-" * 10 + "".join(c + "-" for c in text.replace(" ", "|")) + "|" + "-" * 10)


def hear(grammar, model, clip, **options):
    grammar = asr.grammar_from_text(f"#JSGF V1.0; grammar g; public <s> = {grammar};")
    return asr.Recognizer(grammar, model=model, **options).transcribe(clip, 16000)


def best_labelling(rows, sentence):
    """Try every labelling with blanks (-), pauses (space) and letters that CTC collapses to it."""
    columns = {"-": rows[:, 0], " ": np.logaddexp(rows[:, 0], rows[:, 1])}
    columns |= {"a": rows[:, 2], "b": rows[:, 3]}
    best = -math.inf
    for labels in map("".join, itertools.product(columns, repeat=len(rows) - 2)):
        labels = f" {labels} "
        collapsed = re.sub(r"(.)\1+", r"\1", labels).replace("-", "")
        if collapsed == f" {sentence} ":
            best = max(best, sum(columns[label][t] for t, label in enumerate(labels)))
    return best


@pytest.mark.parametrize("sentence", ["a", "ab", "aa", "abb", "aaa", "aba", "a a", "ab b", "aa bb"])
@pytest.mark.parametrize("frames", [4, 5, 6, 8])
def test_the_best_path_is_the_best_labelling_that_collapses_to_the_sentence(sentence, frames):
    rng = np.random.default_rng([frames, *sentence.encode()])
    rows = np.log(rng.dirichlet([0.5] * 4, frames))
    model, clip = model_of(rows, ["<pad>", "|", "a", "b"])
    recognizer = asr.Recognizer(asr.grammar_from_phrases([sentence]), model=model, beam=1000)

    path = recognizer.decoder.decode(clip).path

    # The only other way through is to leave out a pause, at a cost beyond any usual beam.
    acoustic = model.settings.acoustic_scale * path.loglike.sum()
    found = path.loglike.sum() if path.complete and path.cost + acoustic < 30 else -math.inf
    assert found == pytest.approx(best_labelling(rows, sentence), abs=1e-3)


@pytest.mark.parametrize(("frames", "word"), [("--tooo|--", "to"), ("--to-o|--", "too")])
def test_only_a_blank_doubles_a_letter(frames, word):
    assert hear("to | too", *sure_of(frames)).text == word


def test_words_begin_and_end_on_their_letters_in_frames_of_20_ms():
    result = hear("go on", *sure_of("-" * 50 + "g-o" + "--|--" + "-" * 42 + "onn|---"))
    times = [(word.start, word.end) for word in result.words]
    assert np.allclose(times, [(1.0, 1.06), (2.0, 2.06)], atol=0.005)


def test_numbers_accents_and_lists_are_spelled_out():
    model, clip = spoken("call zoe in twenty five minutes")
    grammar = (
        "#JSGF V1.0; grammar g; public <s> = call <who> {who} in <duration> {wait}; <who> = x;"
    )
    recognizer = asr.Recognizer(asr.grammar_from_text(grammar), model=model)
    result = recognizer.with_lists(who=["Zoë", "Bob"]).transcribe(clip, 16000)
    assert result.slots == {"who": "Zoë", "wait": 1500}


@pytest.mark.parametrize(
    "said", ["do not unlock the front door", "unlock the garden gate", "it was a dark night", ""]
)
def test_other_speech_is_rejected(said):
    assert hear("unlock the front door", *spoken(said)).status == "no_match"


def test_a_wildcard_takes_any_words():
    result = hear("add <GARBAGE> {item} to my list", *spoken("add eggs and rice to my list"))
    assert result.slots["item"] == pytest.approx({"start": 0.36, "end": 0.86}, abs=0.01)


def test_an_ngram_decodes_more_frames_than_one_block_holds(tmp_path):
    unigrams = "".join(f"-0.7 {word}\n" for word in ("<s>", "</s>", "see", "sea", "the"))
    (lm := tmp_path / "lm.arpa").write_text(f"\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\\end\\\n")
    text = " ".join(["see the sea"] * 50)
    model, clip = spoken(text)
    assert asr.Recognizer(lm=lm, model=model).transcribe(clip, 16000).text == text


def test_a_long_recording_reaches_the_network_in_bounded_pieces():
    lengths = []

    def network(samples):
        lengths.append(len(samples))
        rows = np.full((FRAMING.count_frames(len(samples)), len(TOKENS)), -12, np.float32)
        rows[:, 0] = 0
        return rows

    hear("stop", ctc_model(network, TOKENS, 0, FRAMING), np.zeros(16000 * 100, np.float32))
    assert max(lengths) < 41 * 16000 < 100 * 16000 <= sum(lengths)


def test_audio_shorter_than_a_frame_never_reaches_the_network():
    model = ctc_model(pytest.fail, TOKENS, 0, FRAMING)
    assert hear("stop", model, np.zeros(399, np.float32)).status == "no_match"


def test_streaming_saving_and_adapting_say_why_not(tmp_path):
    model, _ = spoken("yes")
    with pytest.raises(asr.AsrError, match="whole clip"):
        asr.Recognizer("yesno", model=model).stream()
    with pytest.raises(asr.AsrError, match="cannot be saved"):
        model.with_settings(threshold=0.5).save(tmp_path / "a.model")
    with pytest.raises(asr.AsrError, match="Gaussian"):
        asr.adapt([], model=model)
    assert not list(tmp_path.iterdir())


def test_another_alphabet_gets_no_english_numbers():
    model, clip = model_of(np.zeros((9, 28)), ["_", "ü", *"abcdefghijklmnopqrstuvwxyz"])
    with pytest.raises(asr.AsrError, match="cannot be pronounced"):
        hear("25", model, clip)


def test_word_pieces_are_refused():
    with pytest.raises(asr.AsrError, match="single letters"):
        ctc_model(None, ["<pad>", "a", "▁the", "ing"], 0, FRAMING)


def test_tokens_of_one_letter_pool_their_probability():
    model, _ = model_of(np.zeros((1, 4)), ["<pad>", "a", "A", "."])
    scores = model.emissions.scorer(np.array([0, 1, 3]))(np.log([[0.1, 0.2, 0.3, 0.4]]))
    assert np.exp(scores[0]) == pytest.approx([0.1, 0.5, 0.5])


@pytest.mark.parametrize("pdfs", [[], [0], [3], [0, 4], [0, 2, 3], [0, 3, 2**30], [-1, 0, 3]])
def test_a_damaged_token_table_is_refused(pdfs):
    with pytest.raises(ValueError, match="token"):
        Ctc(np.array(pdfs, np.int32))
