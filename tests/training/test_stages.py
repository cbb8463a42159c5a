import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.core.phones import SILENCE, Position, label_of, phone_of, unstressed
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.training.alignment import BEGINS, STATE, WORD, read_alignment, tabulate
from wfst_asr.training.durations import durations
from wfst_asr.training.prepare import transcript_words
from wfst_asr.training.pronunciations import pronunciations
from wfst_asr.training.starts import follow_segmentation
from wfst_asr.training.trainer import Trainer

PHRASES = "stop", "unlock the front door", "turn on the kitchen lights"


def check_recognises(six, model):
    recognizer = asr.Recognizer(asr.grammar_from_phrases(PHRASES), model=model, reject=False)
    for name, text in zip(("stop.flac", "door.flac", "lights.wav"), PHRASES, strict=True):
        assert recognizer.transcribe(six.examples / name).text == text
    return recognizer


@pytest.mark.parametrize(
    "options",
    [
        {"states": 1, "silence_states": 1},
        {"states": 5, "skips": True, "silence": "ergodic"},
        {"start": "flat", "passes": 1},
        {"estimation": "baum-welch"},
        {"estimation": "k-means", "variance_floor": 0.2},
    ],
    ids=str,
)
def test_monophones_learn_in_every_way(six, options):
    model = six.train([six.first | options])

    assert len(model.topologies[-1]) == options.get("states", 3)
    assert model.topologies[SILENCE].moves_forward == ("silence" not in options)
    check_recognises(six, model)


@pytest.mark.parametrize("stage", ["full-covariance", "semi-continuous", "discrete"])
def test_each_family_is_saved_decodes_and_rejects(six, tmp_path, stage):
    _, model = six.after(tmp_path, {"stage": stage}, {"stage": "reestimate", "passes": 1})
    model.save(tmp_path / "m.model")
    loaded = asr.load_model(tmp_path / "m.model")
    x = np.random.default_rng(0).normal(size=(4, 39)).astype("f4")
    scores = [m.emissions.scorer(np.arange(model.tree.num_pdfs))(x) for m in (model, loaded)]

    assert stage.startswith(loaded.emissions.family)
    np.testing.assert_array_equal(*scores)
    strict = check_recognises(six, loaded).with_options(reject=True)
    assert strict.transcribe(six.examples / "door.flac").status == "match"
    assert strict.transcribe(six.examples / "timer.flac").status == "no_match"


def test_grand_variance_is_shared_by_all_speech(six, tmp_path):
    _, model = six.after(tmp_path, {"stage": "reestimate", "grand_variance": True})
    gmm = model.emissions

    assert len(np.unique(gmm.variances[gmm.owners != model.garbage_pdf], axis=0)) == 1
    check_recognises(six, model)


def test_whole_words_are_units_of_their_own_length(six):
    model = six.train([{"stage": "words", "passes": 5}, {"stage": "pronunciations"}])

    assert [way.phones for way in model.lexicon["stop"]] == [("[stop]",)]
    assert len(model.topologies[model.phones.find("[stop]")]) == 15
    check_recognises(six, model)
    with pytest.raises(asr.AsrError, match="'banana' cannot be pronounced"):
        asr.Recognizer(asr.grammar_from_phrases(["banana"]), model=model)


def test_rules_declare_units_that_training_and_decoding_use(six, tmp_path):
    rules = tmp_path / "units.rules"
    rules.write_text("T -> T_LAST / _ #\nacross N -> N_DENTAL / _ # DH\n")
    model = six.train(rules=rules, work=tmp_path / "work")
    trainer = Trainer(tmp_path / "work", jobs=1, seed=0)
    trainer.resume()
    aligned = set(phone_of(read_alignment(trainer.shards()[0])[:, CENTRE]))

    assert model.rules == rules.read_text()
    assert {"T_LAST", "N_DENTAL"} <= {model.phones.names[phone] for phone in aligned}
    check_recognises(six, model)


def pretend(trainer, model, labels, lengths, words=()):
    """Give the first shard an alignment in which phones' states last these (N, 3) lengths."""
    phone, state = np.divmod(np.repeat(np.arange(lengths.size), lengths.ravel()), 3)
    table = tabulate(np.array(labels), phone, state, model)
    for at, word in words:
        table[phone.searchsorted(at), WORD] = transcript_words(trainer.shards()[0]).index(word)
    trainer.map(lambda shard: shard.write("alignment", {"table": table}))


def test_known_durations_are_recovered(six, tmp_path):
    trainer, model = six.after(tmp_path)
    phone, chances = model.phones.find("T"), [[0.1, 0.7, 0.2], [0, 0, 1], [0.5, 0, 0.5]]
    rng = np.random.default_rng(0)
    lengths = np.transpose([rng.choice([1, 2, 3], 8000, p=p) for p in chances])
    pretend(trainer, model, [label_of(phone, Position.INSIDE)] * 8000, lengths)

    timed: Topology = durations(trainer, model, longest=5).topologies[phone]

    for lasting in np.ndindex(3, 3, 3):
        mass = np.eye(len(timed) + 1)[0]
        for slot in np.repeat(range(3), np.add(lasting, 1)):
            mass = np.append(0, (mass @ timed.transitions)[:-1] * np.equal(timed.slots, slot))
        expected = np.prod([p[n] for p, n in zip(chances, lasting, strict=True)])
        assert mass @ timed.transitions[:, -1] == pytest.approx(expected, abs=0.02)


def test_durations_survive_further_training_and_decode(six, tmp_path):
    steps = {"stage": "durations"}, {"stage": "triphones", "passes": 2}
    trainer, model = six.after(tmp_path, *steps)

    assert len(model.topologies[-1]) == 15
    check_recognises(six, model)
    with pytest.raises(asr.AsrError, match="already"):
        durations(trainer, model)


def test_pronunciation_and_pause_probabilities_follow_the_counts(six, tmp_path):
    trainer, model = six.after(tmp_path)
    weak, strong = (label_of(model.phones.find(p), Position.SINGLE) for p in ("AH0", "EY1"))
    labels = [weak] + [strong, label_of(SILENCE, Position.BETWEEN)] * 7 + [weak] * 2
    words = [(at, "a") for at, label in enumerate(labels) if label in (weak, strong)]
    pretend(trainer, model, labels, np.ones((len(labels), 3), int), words)

    changed = pronunciations(trainer, model)

    usual = (7 + 2) / (9 + 4)
    assert changed.settings.silence_probability == pytest.approx(usual, abs=1e-4)
    assert {way.phones[0]: way[1:] for way in changed.lexicon["a"]} == {
        "AH0": pytest.approx((4 / 8, 4 * usual / 6), abs=1e-4),
        "EY1": pytest.approx((1, (7 + 4 * usual) / 11), abs=1e-4),
    }
    assert dict(changed.lexicon, a=None) == dict(model.lexicon, a=None)
    check_recognises(six, changed)


def test_a_segmentation_aligns_its_own_clips_as_written(six, tmp_path):
    trainer, model = six.after(tmp_path)
    (path := tmp_path / "p.ctm").write_text(
        "stop 1 0.1 0.09 s_B\nstop 1 0.25 0.12 AA\nother 1 0 1 X\n"
    )
    follow_segmentation(trainer, model, path)
    (shard,) = trainer.shards()
    table = read_alignment(shard)
    own = table[shard.spans[[clip.id for clip in shard.clips].index("stop")]]
    begins = np.flatnonzero(own[:, BEGINS])
    names = [unstressed(model.phones.names[phone]) for phone in phone_of(own[begins, CENTRE])]

    assert names == ["SIL", "S", "SIL", "AA", "SIL"]
    assert model.frontend.seconds(begins[1:]) == pytest.approx([0.1, 0.19, 0.25, 0.37], abs=0.005)
    assert own[begins[3] : begins[4], STATE].tolist() == [0] * 4 + [1] * 4 + [2] * 4


def test_a_segmentation_of_part_of_the_corpus_starts_all_of_it(six, tmp_path):
    trainer, model = six.after(tmp_path)
    (shard,), lines = trainer.shards(), []
    for clip, span in list(zip(shard.clips, shard.spans, strict=True))[1:]:
        table = read_alignment(shard)[span]
        edges = np.append(np.flatnonzero(table[:, BEGINS]), clip.frames)
        for at, length in zip(edges, np.diff(edges), strict=False):
            name = model.phones.names[phone_of(table[at, CENTRE])]
            lines.append(f"{clip.id} 1 {model.frontend.seconds(at)} {length / 100} {name}")
    (tmp_path / "p.ctm").write_text("\n".join(lines))
    (recipe := tmp_path / "r.toml").write_text(
        '[[stages]]\nstage="monophones"\nsegmentation="p.ctm"'
    )

    model = six.train(recipe)

    assert model.provenance["utterances"] == 6
    assert model.provenance["recipe"][0]["segmentation"] == "p.ctm"
    check_recognises(six, model)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stop 1 0 1 QQ", "'QQ' is not a phone"),
        ("go 1 0 1 S", "no utterance"),
        ("stop 1 90 1 S", "lasts"),
    ],
)
def test_a_segmentation_that_does_not_fit_is_refused(six, tmp_path, line, message):
    (tmp_path / "p.ctm").write_text(line)
    with pytest.raises(asr.AsrError, match=f"p.ctm: .*{message}"):
        follow_segmentation(*six.after(tmp_path), tmp_path / "p.ctm")
