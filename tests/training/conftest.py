import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import wfst_asr as asr
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.training.trainer import Trainer

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
_WORDS = """turn on the kitchen lights set a timer for twenty five minutes unlock front door do not
stop and mister john walked ten meters in nineteen eighty four"""


@pytest.fixture(scope="session")
def six(tmp_path_factory):
    """Six synthetic clips, a lexicon for them, and the work folder of their monophones."""
    folder = tmp_path_factory.mktemp("six")
    lexicon, corpus = folder / "words.dict", EXAMPLES / "corpus.tsv"
    entries = ((word, way) for word in _WORDS.split() for way in english_lexicon()[word])
    lexicon.write_text("".join(f"{word} {' '.join(way.phones)}\n" for word, way in entries))
    first = {"stage": "monophones", "passes": 4}

    def train(recipe=(first,), corpus=corpus, **options):
        return asr.train(corpus, recipe=recipe, **{"lexicon": lexicon, "jobs": 1} | options)

    def after(tmp_path, *steps):
        """Return the trainer and the model after further stages, without repeating the first."""
        work = shutil.copytree(folder / "work", tmp_path / "work")
        model, trainer = train([first, *steps], work=work), Trainer(work, jobs=1, seed=0)
        trainer.resume()
        return trainer, model

    return SimpleNamespace(
        corpus=corpus, lexicon=lexicon, first=first, train=train, after=after, examples=EXAMPLES,
        model=train(work=folder / "work"),
    )  # fmt: skip


@pytest.fixture
def kill_at(monkeypatch):
    """Keep a checkpoint every ten updates, and give a way to interrupt one later update."""
    pytest.importorskip("torch")
    from wfst_asr.training import network, network_optimiser

    monkeypatch.setattr(network, "_CHECKPOINT_UPDATES", 10)
    step = network_optimiser.Optimiser.step

    def arm(update):
        rates = []

        def dying(self, rate):
            rates.append(rate)
            if len(rates) == update:
                raise KeyboardInterrupt
            step(self, rate)

        monkeypatch.setattr(network_optimiser.Optimiser, "step", dying)
        return rates

    return arm
