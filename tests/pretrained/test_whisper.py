"""The numpy networks compute what transformers does."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import erf

import wfst_asr as asr
from wfst_asr.pretrained.encoder import log_mel
from wfst_asr.pretrained.forced import _contest, _spellings, read_sentences
from wfst_asr.pretrained.generate import generate
from wfst_asr.pretrained.layers import gelu

EXAMPLES = Path(__file__).parents[2] / "examples"


def clip(name):
    return asr.read_audio(EXAMPLES / name, 16000)


def test_features_encoder_and_decoder_equal_those_of_transformers(whisper):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(whisper.folder).eval()
    samples = np.pad(clip("story.flac"), (0, 480000))[:480000]
    tokens = [*whisper.opening("en"), *whisper.tokens_of(" And Mr. John walked")]
    extractor = transformers.WhisperFeatureExtractor()
    features = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        expected = theirs(features, decoder_input_ids=torch.tensor([tokens]))

    mel = log_mel(samples, 80)
    (encoding,) = whisper.encoder.encode([mel])
    (hidden,), _ = whisper.decoder.read([whisper.decoder.attending_to(encoding.output)], [tokens])

    assert np.abs(mel - features[0].numpy().T).max() < 1e-3
    assert np.abs(encoding.output - expected.encoder_last_hidden_state[0].numpy()).mean() < 1e-3
    logits = hidden @ whisper.decoder.embeddings.T
    assert np.abs(logits - expected.logits[0].numpy()).max() < 0.05


def test_gelu_is_exact_to_four_places():
    x = np.linspace(-40, 40, 9999, dtype=np.float32)[None]

    assert np.abs(gelu(x.copy()) - x * (1 + erf(x / 2**0.5)) / 2).max() < 1e-4


def test_clips_encoded_together_do_not_hear_each_other(whisper):
    clips = clip("stop.flac"), clip("door.flac")

    for together, samples in zip(whisper.encoder(clips), clips, strict=True):
        assert np.abs(together.output - whisper.encoder([samples])[0].output).max() < 1e-2


def test_reading_token_by_token_equals_reading_at_once(whisper):
    decoder, tokens = whisper.decoder, [*whisper.opening("en"), *whisper.tokens_of(" Stop it")]
    context = decoder.attending_to(whisper.encoder([clip("stop.flac")])[0].output)
    (whole,), _ = decoder.read([context], [tokens])

    for token, expected in zip(tokens, whole, strict=True):
        (hidden,), (context,) = decoder.read([context], [[token]])
        assert hidden[0] == pytest.approx(expected, abs=1e-2)


def test_a_short_encoding_gives_its_text_and_ends(whisper):
    outputs = [each.output for each in whisper.encoder([clip("door.flac"), clip("lights.wav")])]
    found = generate(whisper, outputs, "en")

    texts = [whisper.tokenizer.decode(text.tokens).strip(" .").lower() for text in found]
    assert texts == ["unlock the front door", "turn on the kitchen lights"]
    assert all(text.ended for text in found)


def test_the_decoder_doubts_the_wrong_word_and_an_early_end(whisper):
    output = whisper.encoder([clip("lights.wav")])[0].output
    sentences = "turn on the kitchen lights", "turn off the kitchen lights", "turn on the kitchen"

    readings = read_sentences(whisper, output, [text.split() for text in sentences], "en")

    right, wrong, short = (reading.margins for reading in readings)
    assert right.min() > -1
    assert (wrong.argmin(), short.argmin()) == (1, 4)
    assert max(wrong[1], short[4]) < -3
    gains = [reading.prior_costs - reading.costs for reading in readings]
    assert gains[0][3] > 3 and gains[1][1] < gains[0][1]


def test_the_decoder_hears_less_speech_in_hiss_than_in_a_command(whisper):
    hiss = np.random.default_rng(0).normal(0, 0.1, 32000).astype(np.float32)
    outputs = [each.output for each in whisper.encoder([clip("lights.wav"), hiss])]

    (said,), (unsaid,) = (read_sentences(whisper, each, [["stop"]], "en") for each in outputs)

    assert said.no_speech < 0.5 < unsaid.no_speech


def test_special_tokens_in_a_users_words_stay_out(whisper):
    assert max(whisper.tokens_of("a <|endoftext|> <|de|>")) < whisper.end


def test_a_numeral_vouches_only_for_whole_words(whisper):
    seventy = _spellings(whisper, whisper.tokens_of(" 70")[0], "en")

    def chosen(ahead):
        return _contest(ahead, [("other",), seventy], [0.0, 1.0, 5.0])

    assert chosen("seventy hours ") == chosen("seven oh ") == (2, 1)
    assert chosen("seventeen hours ") == (0, 2)
