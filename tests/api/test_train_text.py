import pytest

from wfst_asr.api.train_text import perplexity, train_lm
from wfst_asr.g2p.model import G2P
from wfst_asr.lm.arpa import read_arpa


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text.txt"
    path.write_text("\ufeffTurn on 2 lamps.\r\n\r\n...\r\n<s> turn OFF the lamps </s>")
    return path


def test_text_becomes_spoken_words(text):
    ngram = train_lm(text)
    assert ngram.words[3:] == ("<unk>", "turn", "on", "two", "lamps", "off", "the")
    assert perplexity(ngram, [text, text])[1:] == (4, 16, 0)
    assert {"2", "lamps."} < set(train_lm(text, verbatim=True).words)


def test_a_corpus_gives_its_transcripts(tmp_path):
    (tmp_path / "corpus.tsv").write_text("audio\ttext\na.wav\tEs sind 3.\n")
    assert train_lm(tmp_path / "corpus.tsv", language="de").words[4:] == ("es", "sind", "drei")


def test_train_lm_writes_mixes_and_tests(cli, text, tmp_path):
    other, first, mixed = tmp_path / "other.txt", tmp_path / "a.arpa.gz", tmp_path / "b.arpa"
    other.write_text("open the door\n")
    assert "3 words, 2 unknown" in cli("train-lm", text, "-o", first, "--test", other).out
    run = cli("train-lm", other, "--interpolate", first, "--prune", 1e-9, "-o", mixed, "--order", 2)
    assert run.status == 0
    assert perplexity(read_arpa(mixed), [text, other]).unknown == 0


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"\n...\n", [], "no words"),
        (b"", [], "no words"),
        (b"a\n\xff\n", [], ":2: this is not UTF-8"),
        (b"a", ["--order", 0], "order"),
        (b"a", ["--prune", -1], "threshold"),
        (b"a", ["--weight", 1], "weight"),
    ],
)
def test_train_lm_explains_bad_input(cli, text, tmp_path, content, options, cause):
    text.write_bytes(content)
    run = cli("train-lm", text, "-o", tmp_path / "out.arpa", *options)
    assert (run.status, cause in run.err) == (2, True)
    assert not (tmp_path / "out.arpa").exists()


def test_train_g2p_writes_a_model(cli, tmp_path):
    (tmp_path / "words.dict").write_text("ab A B\nba B A\nbab B A B\n")
    run = cli("train-g2p", tmp_path / "words.dict", "-o", tmp_path / "a.g2p", "--test")
    assert "word accuracy" in run.out
    assert G2P.load(tmp_path / "a.g2p").guess(["abba"]) == [("A", "B", "B", "A")]
