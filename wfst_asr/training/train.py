"""One call from a corpus to a model."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from wfst_asr.compiler.transcript import Script, written_words
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import PhoneSet
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Frontend
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.hmm.topology import Topology
from wfst_asr.lexicon.entries import is_english
from wfst_asr.lexicon.read import english_lexicon, read_lexicon
from wfst_asr.lexicon.spoken import looks_english
from wfst_asr.model.model import Model, pack_lexicon
from wfst_asr.training.em import with_garbage_density
from wfst_asr.training.monophones import monophone_tying
from wfst_asr.training.prepare import store_audio, store_transcripts
from wfst_asr.training.presets import RECIPES
from wfst_asr.training.recipes import Step, stage_function
from wfst_asr.training.trainer import Trainer

_log = logging.getLogger(__name__)


def train(
    corpus: PathArg | Sequence[Utterance],
    *,
    lexicon: PathArg | None = None,
    language: str = "en",
    recipe: str | Sequence[Step] = "default",
    jobs: int = -1,
    seed: int = 0,
    work: PathArg | None = None,
) -> Model:
    """Train an acoustic model.

    Args:
        lexicon: Sets the phones. Without one, English has the bundled dictionary and any other
            language is spelled with its letters.
        work: Folder for features and checkpoints, from which a killed run resumes.
    """
    utterances = list(corpus) if isinstance(corpus, list | tuple) else read_corpus(corpus)
    steps = RECIPES[recipe] if isinstance(recipe, str) else recipe
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        folder = work or stack.enter_context(tempfile.TemporaryDirectory(prefix="wfst-asr-"))
        trainer = Trainer(Path(folder), jobs=jobs, seed=seed)
        model, done = trainer.resume() or (_prepare(trainer, utterances, lexicon, language), 0)
        trainer.checkpoint(model, done)
        for index, step in enumerate(steps[done:], done):
            options = dict(step)
            trainer.stage = options.pop("stage")
            model = stage_function(trainer.stage)(trainer, model, **options)
            trainer.checkpoint(model, index + 1)
        model = with_garbage_density(trainer, model)
        hours = (
            trainer.frames
            * model.frontend.filterbank.frame_shift
            / model.frontend.sample_rate
            / 3600
        )
    for name, reason in trainer.record.skipped.items():
        _log.warning("left out %s: %s", name, reason)
    provenance = {"recipe": list(steps), "seed": seed, "hours": round(hours, 3)}
    return replace(model, provenance=provenance | {"utterances": len(trainer.record.fit)})


def _prepare(
    trainer: Trainer, utterances: list[Utterance], lexicon_path: PathArg | None, language: str
) -> Model:
    """Fill the trainer's shards, and return an untrained model for the stages to start from."""
    texts = {u.id: written_words(u.text or "") for u in utterances}
    tokens = [token for words in texts.values() for token in words]
    english = is_english(language)
    if english and lexicon_path is None and not looks_english(tokens):
        raise AsrError("the corpus's text is not English", "name its language, as in --language de")
    spelled = lexicon_path is None and not english
    lexicon = read_lexicon(lexicon_path) if lexicon_path else english_lexicon() if english else {}
    phones = None if spelled else _phones_of(lexicon)
    script = Script.of(
        tokens, Pronouncer(lexicon, phones=phones, language=language, spelled=spelled)
    )
    phones = phones or _phones_of(script.lexicon)
    trainer.record.guessed = script.guessed
    for name, words in texts.items():
        if unknown := [word for word in words if not script.readings[word]]:
            trainer.record.skipped[name] = f"there is no pronunciation for {unknown[0]!r}"

    _log.info("Reading audio")
    usable = [u for u in utterances if u.id not in trainer.record.skipped]
    bank = Filterbank()
    frontend = Frontend.mfcc(bank, store_audio(trainer, usable, bank))
    topologies, tree = monophone_tying(phones, Topology.left_to_right(), Topology.left_to_right())
    ones = np.ones((tree.num_pdfs, frontend.dimension))
    model = Model(
        frontend, phones, topologies, tree, DiagonalGmm.single(0 * ones, ones),
        pack_lexicon(lexicon), language=language, spelled=spelled,
    )  # fmt: skip
    store_transcripts(trainer, model, script)
    return model


def _phones_of(lexicon):
    return PhoneSet.of({phone for ways in lexicon.values() for way in ways for phone in way.phones})
