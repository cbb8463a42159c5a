import wfst_asr as asr


def test_part_of_an4_trains_a_model_that_understands_other_speakers(shared):
    etc = shared / "data" / "an4" / "etc"
    clips, test = (asr.read_corpus(etc / f"an4_{part}.fileids") for part in ("train", "test"))
    model = asr.train(clips[::4], lexicon=etc / "an4.dic", recipe="triphones", jobs=1)
    recognizer = asr.Recognizer(lm=etc / "an4.lm", model=model)
    heard = {clip.id: recognizer.transcribe(clip.audio, span=clip.span) for clip in test[::2]}

    assert model.provenance["utterances"] >= 235
    assert asr.score(test[::2], heard).wer < 25
