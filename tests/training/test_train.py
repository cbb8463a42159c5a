import errno
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.training import prepare, triphones
from wfst_asr.training.workspace import workspace

SECOND = {"stage": "triphones", "passes": 4}


def saved(model, path):
    model.save(path)
    return path.read_bytes()


def test_six_clips_train_with_every_default(six, cli, tmp_path):
    run = cli("train", six.corpus, "-o", tmp_path / "m.model", "--credit", "Spoken by a machine")
    model = asr.load_model(tmp_path / "m.model")
    recognizer = asr.Recognizer(
        asr.grammar_from_phrases(["stop", "unlock the front door"]), model=model
    )

    assert (run.status, run.out) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["m.model"]
    assert model.provenance["credit"] == "Spoken by a machine"
    assert recognizer.transcribe(six.examples / "door.flac").text == "unlock the front door"


def test_the_seed_alone_decides_the_bytes(six, tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "_SHARD_SECONDS", (2, 2))
    one, three, other = (
        saved(replace(six.train([six.first, SECOND], **options), provenance={}), tmp_path / "m")
        for options in ({"jobs": 1}, {"jobs": 3}, {"seed": 1})
    )
    assert one == three != other


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_worker_processes_give_the_same_bytes_and_do_not_outlive_a_killed_run(six, tmp_path):
    script = f"""if True:
        import importlib, multiprocessing, os, sys
        import wfst_asr as asr
        from wfst_asr.training import prepare, trainer
        importlib.import_module("wfst_asr.training.train").FEWEST_UTTERANCES = 1
        prepare._SHARD_SECONDS = 2, 2
        for jobs in 1, 2:
            asr.train({str(six.corpus)!r}, lexicon={str(six.lexicon)!r}, recipe=[{six.first}],
                      jobs=jobs, output=f"{{jobs}}.model")
        def die(*_):
            print(len(multiprocessing.active_children()), flush=True)
            os.kill(os.getpid(), 9)
        trainer.Trainer.checkpoint = die
        asr.train({str(six.corpus)!r}, lexicon={str(six.lexicon)!r}, jobs=2, work="work")
    """
    # The workers share the output pipe, so this returns only when they have gone too.
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )

    assert (done.returncode, done.stdout) == (-9, "2\n"), done.stderr
    assert (tmp_path / "1.model").read_bytes() == (tmp_path / "2.model").read_bytes()


def test_a_killed_command_resumes_to_the_same_model(six, cli, tmp_path):
    steps = 'stage="monophones"\npasses=4', 'stage="triphones"\npasses=60', 'stage="durations"'
    (recipe := tmp_path / "r.toml").write_text("".join(f"[[stages]]\n{s}\n" for s in steps))
    output, work = tmp_path / "m.model", tmp_path / "m.model.work"
    arguments = ["train", six.corpus, "--lexicon", six.lexicon, "--recipe", recipe, "-o", output]
    main = [sys.executable, "-c", "from wfst_asr.cli import main; main()"]
    with subprocess.Popen([*main, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert "triphones\n" in iter(process.stderr.readline, "")
        time.sleep(0.05)
        process.kill()
    assert not output.exists()
    (work / "notes.txt").write_text("mine")

    assert "Resuming after stage" in cli(*arguments).err
    assert output.read_bytes() == saved(six.train(recipe), tmp_path / "whole.model")
    assert [path.name for path in work.iterdir()] == ["notes.txt"]


def test_a_recipe_may_change_after_its_finished_stages(six, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(triphones, "with_transitions", stop)
        six.train([six.first, SECOND], work=tmp_path / "work")
    steps = [six.first, {"stage": "pronunciations"}, {"stage": "reestimate"}]

    resumed = saved(six.train(steps, work=tmp_path / "work"), tmp_path / "m")

    assert resumed == saved(six.train(steps), tmp_path / "m")


def test_another_runs_folder_is_neither_used_nor_harmed(six, tmp_path):
    trainer, _ = six.after(tmp_path)
    before = sorted(trainer.folder.rglob("*"))
    (lexicon := tmp_path / "l.dict").write_text(six.lexicon.read_text() + "stop S T AA1\n")
    clips = asr.read_corpus(six.corpus)
    changes = [
        ("another seed", {"seed": 1}),
        ("another lexicon", {"lexicon": lexicon}),
        ("another language", {"language": "de"}),
        ("another corpus", {"corpus": clips[1:]}),
        ("another corpus", {"corpus": [replace(clips[0], audio=clips[1].audio), *clips[1:]]}),
        ("begins otherwise", {"recipe": [six.first | {"passes": 5}]}),
    ]
    for message, change in changes:
        with pytest.raises(asr.AsrError, match=message):
            six.train(work=trainer.folder, **change)
    with pytest.raises(asr.AsrError, match="holds other files"):
        six.train(work=tmp_path)
    assert sorted(trainer.folder.rglob("*")) == before

    (trainer.folder / "checkpoint.json").write_text("{")
    with pytest.raises(asr.AsrError, match="damaged"):
        six.train(work=trainer.folder)


@pytest.mark.skipif(sys.platform == "win32", reason="there are no such locks")
def test_two_runs_cannot_share_a_folder(six, tmp_path):
    with workspace(tmp_path, None, {"seed": 0}), pytest.raises(asr.AsrError, match="another run"):
        six.train(work=tmp_path)


def test_a_bad_output_is_refused_before_training(six, cli, tmp_path):
    (file := tmp_path / "file").write_text("mine")
    for output, message in (tmp_path, "folder"), (file / "m", "cannot write"), (file, "inputs"):
        run = cli("train", file, "-o", output)
        assert (run.status, message in run.err) == (2, True)
    assert file.read_text() == "mine"


def test_a_full_disk_is_an_error_that_frees_the_space(six, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "save", full)
    with pytest.raises(asr.AsrError, match="No space left"):
        six.train(output=tmp_path / "m.model")
    assert [path.name for path in tmp_path.glob("*/*")] == ["wfst-asr-run.json"]


def test_unusable_utterances_and_guesses_are_listed(six, tmp_path, caplog):
    stop = six.examples / "stop.flac"
    extra = [
        asr.Utterance("<b>wordy", stop, "unlock the front door " * 9, None),
        asr.Utterance("lost", tmp_path / "lost.wav", "stop", None),
        asr.Utterance("foreign", stop, "停", None),
        asr.Utterance("guess", stop, "stoppp", None),
    ]
    model = six.train(corpus=[six.corpus, *extra], report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()

    assert model.provenance["utterances"] == 7
    for words in "wordy: its audio and its text", "out lost", "out foreign", "of stoppp":
        assert words in caplog.text
    assert all(words in page for words in ("<svg", "&lt;b&gt;wordy", "stoppp", "kitchen lights"))
    assert not any(words in page for words in ("<b>", "<script", "src=", 'href="http'))


def test_corpora_can_be_joined(six):
    assert six.train(corpus=[six.corpus, six.corpus]).provenance["utterances"] == 12


@pytest.mark.parametrize(
    ("text", "message"), [("", "no words"), ("stop " * 99, "no utterance aligns")]
)
def test_a_hopeless_corpus_is_an_error(six, text, message):
    with pytest.raises(asr.AsrError, match=message):
        six.train(corpus=[asr.Utterance("a", six.examples / "stop.flac", text, None)])


def test_another_language_is_spelled_and_stops_an_english_run(six, tmp_path):
    texts = "Schöne Küchenlampe einschalten!", "Zwölf Minütchen dauert die Übung, größtenteils."
    for name, text in zip(("lights.wav", "timer.flac"), texts, strict=True):
        shutil.copy(six.examples / name, tmp_path)
        (tmp_path / name).with_suffix(".txt").write_text(text, encoding="utf-8")
    with pytest.raises(asr.AsrError, match="--language"):
        six.train(corpus=tmp_path, lexicon=None, output=tmp_path / "m")
    assert not (tmp_path / "m.work").exists()

    model = six.train(corpus=tmp_path, lexicon=None, language="de")

    assert (model.language, model.spelled) == ("de", True)
    assert {"ö", "ß", "z"} <= set(model.phones.names)
    recognizer = asr.Recognizer(asr.grammar_from_phrases(texts), model=model, reject=False)
    assert recognizer.transcribe(tmp_path / "timer.flac").text.startswith("Zwölf")
