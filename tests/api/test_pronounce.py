from wfst_asr.api.pronounce import pronounce


def test_origins_are_printed_and_the_output_is_a_lexicon(cli, tmp_path):
    run = cli("pronounce", "Lamp", "21st", "zigbee")
    origins = {line.split("\t")[0]: line.split()[-1] for line in run.out.splitlines()}
    assert (run.status, origins) == (0, {"Lamp": "lexicon", "21st": "rule", "zigbee": "guess"})

    (tmp_path / "words.dict").write_text(run.out)
    again = pronounce("zigbee 21st", lexicon=str(tmp_path / "words.dict"))
    assert again.lexicon == pronounce(["zigbee", "21st"]).lexicon
    assert set(again.origins.values()) == {"lexicon"}


def test_an_unsayable_word_does_not_stop_the_rest(cli):
    run = cli("pronounce", "北京", "lamp")
    assert (run.status, run.out.split()[0]) == (1, "lamp")
    assert "北京" in run.err
