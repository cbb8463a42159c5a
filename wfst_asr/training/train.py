"""One call from a corpus to a model."""

import json
import logging
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.compiler.transcript import Script, written_words
from wfst_asr.core.errors import AsrError, require_extra, suggest
from wfst_asr.core.files import PathArg, check_writable, write_whole
from wfst_asr.core.language import is_english
from wfst_asr.core.parallel import count_jobs, serial_blas
from wfst_asr.core.phones import MAX_PHONES, PhoneSet
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import Utterance, with_unique_ids
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Frontend
from wfst_asr.g2p.model import G2P
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.g2p.train import fit_g2p
from wfst_asr.hmm.topology import Topology
from wfst_asr.interop.models import ModelArg, load_model
from wfst_asr.lexicon.entries import Lexicon, LexiconsArg, Pronunciation, lexicon_sources
from wfst_asr.lexicon.ipa import is_arpabet
from wfst_asr.lexicon.overlay import as_lexicon
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lexicon.rules import Rules, RulesArg, as_rules
from wfst_asr.lexicon.spoken import looks_english, readings
from wfst_asr.lexicon.stored import lexicon_to_text
from wfst_asr.model.model import Model, pack_lexicon
from wfst_asr.pretrained.hub import DEFAULT_CHECKPOINT
from wfst_asr.pretrained.whisper import load_whisper
from wfst_asr.training.alignment import realign
from wfst_asr.training.cluster import cluster
from wfst_asr.training.em import with_garbage_density
from wfst_asr.training.monophones import monophone_tying
from wfst_asr.training.prepare import sayable, script_for, store_audio, store_transcripts
from wfst_asr.training.presets import RECIPES
from wfst_asr.training.processes import FEWEST_UTTERANCES, can_fork, processes
from wfst_asr.training.recipes import Step, check_recipe, read_recipe, stage_function
from wfst_asr.training.report import log_record, report_page
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.workspace import corpus_fingerprint, fingerprint, workspace

_FEWEST_G2P_WORDS = 500
_log = logging.getLogger(__name__)


def train(
    corpus: PathArg | Sequence[PathArg | Utterance],
    *,
    output: PathArg | None = None,
    model: ModelArg | None = None,
    pretrained: PathArg | None = None,
    lexicon: LexiconsArg = None,
    language: str = "en",
    ipa: bool = False,
    rules: RulesArg | None = None,
    recipe: PathArg | Sequence[Step] = "default",
    jobs: int | None = None,
    seed: int = 0,
    work: PathArg | None = None,
    scheduler: str | None = None,
    report: PathArg | None = None,
    credit: str = "",
) -> Model:
    """Train an acoustic model. The same arguments give the same model, whatever the `jobs`.

    Args:
        corpus: A corpus in any of its forms, or a list of corpora and utterances.
        output: Where to save the model. Unless `work` is given, checkpoints are kept beside it.
        model: A trained model to give a head to, and to leave otherwise as it is.
        pretrained: The checkpoint for a head. Naming one adds the `pretrained` stage to a recipe.
        lexicon: Sets the phones; of several, later files win. Without one, English has the bundled
            dictionary and any other language is spelled with its letters.
            A G2P is trained on any lexicon that is not English in CMUdict's phones.
        ipa: Whether espeak-ng's phones take the place of a lexicon, or of letters.
        rules: A file of context rules, which the model keeps and whose outputs become phones.
        recipe: A preset's name, a TOML file, or steps such as `{"stage": "lda", "passes": 8}`.
        jobs: Cores to use; all by default.
        work: Folder for features and checkpoints, from which a killed run resumes. It is kept.
        scheduler: Address of a Dask scheduler, whose workers can see the audio and the work folder.
        report: Where to write an HTML page about the run.
        credit: Text about the training data, kept in the model's provenance.
    """
    start = None if model is None else load_model(model)
    steps, jobs = _steps_of(recipe, pretrained, continuing=start is not None), count_jobs(jobs)
    if start is not None and (lexicon or rules or ipa):
        raise AsrError("a trained model has its own lexicon and rules", "leave those out")
    if steps[-1]["stage"] == "pretrained":  # say what is lacking now, and not after hours
        require_extra("torch", "network")
        load_whisper(steps[-1].get("checkpoint", DEFAULT_CHECKPOINT))
    if not 0 <= seed < 2**63:
        raise AsrError(f"{seed} cannot be a seed", "give a whole number from 0 upward")
    corpora, lexicons = _listed(corpus), lexicon_sources(lexicon)
    inputs = [i for i in (*corpora, *lexicons, rules, recipe) if isinstance(i, str | os.PathLike)]
    for path in filter(None, (output, report)):
        check_writable(path, inputs)
    if output and report and Path(output).resolve() == Path(report).resolve():
        raise AsrError(f"the model and the report would both be {output}", "name two files")
    entries = {word: ways for each in lexicons for word, ways in as_lexicon(each).items()}
    context_rules = [as_rules(rules)] if rules else []
    utterances = _utterances_of(corpora)
    if ipa and entries:
        raise AsrError("a lexicon and --ipa would each set the phones", "give one of them")
    entries = _by_espeak(utterances, language) if ipa else entries
    identity = {
        "corpus": corpus_fingerprint(utterances),
        "lexicon": fingerprint([lexicon_to_text(entries)]),
        "rules file": fingerprint(each.text for each in context_rules),
        "language": language,
        "seed": seed,
    } | ({"model": start.tying_id} if start else {})
    with ExitStack() as stack:
        stack.enter_context(serial_blas())
        runner = None
        if not scheduler and jobs > 1 and len(utterances) >= FEWEST_UTTERANCES and can_fork():
            runner = stack.enter_context(processes(jobs))  # before there is a lock to inherit
        folder = stack.enter_context(workspace(work, output, identity))
        runner = stack.enter_context(cluster(scheduler, folder)) if scheduler else runner
        trainer = Trainer(folder, jobs=jobs, seed=seed, runner=runner)
        trainer.utterances = {utterance.id: utterance for utterance in utterances}
        if (resumed := trainer.resume()) is None:
            first = start or _prepare(trainer, utterances, entries, language, context_rules, ipa)
            if start:
                _align_with(trainer, start, utterances)
            trainer.checkpoint(*(resumed := (first, 0)))
        trained = _follow(trainer, *resumed, steps)
        facts = _provenance(trainer, trained, steps, credit)
        if trained.head is not None:
            trained = replace(trained, head=replace(trained.head, provenance=facts))
        if start is None:
            trained = with_garbage_density(trainer, trained)
            trained = replace(trained, provenance=trained.provenance | facts)
        log_record(trainer.record)
        if output:
            trained.save(output)
        if report:
            texts = {utterance.id: utterance.text for utterance in utterances}
            write_whole(report, report_page(trainer.record, trained, texts))
    return trained


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _steps_of(
    recipe: PathArg | Sequence[Step], checkpoint: PathArg | None, *, continuing: bool
) -> list[Step]:
    if not isinstance(recipe, str | os.PathLike):
        steps = check_recipe(recipe, continuing=continuing)
    elif continuing and recipe in ("default", "pretrained"):
        steps = [{"stage": "pretrained"}]
    elif recipe in RECIPES:
        steps = check_recipe(RECIPES[str(recipe)], continuing=continuing)
    elif os.path.lexists(recipe):
        steps = read_recipe(recipe, continuing=continuing)
    else:
        remedy = f"give a TOML file or one of {', '.join(RECIPES)}"
        raise AsrError(f"there is no recipe {recipe}", suggest(str(recipe), RECIPES, remedy))
    if checkpoint is not None:
        last = steps.pop() if steps[-1]["stage"] == "pretrained" else {"stage": "pretrained"}
        steps.append({**last, "checkpoint": os.fspath(checkpoint)})
    return steps


def _utterances_of(corpora: Sequence[PathArg | Utterance]) -> list[Utterance]:
    """Join corpora. Speakers of one name in two of them are two people."""
    utterances = []
    for number, item in enumerate(corpora, 1):
        if isinstance(item, Utterance):
            utterances.append(item)
        else:
            prefix = f"{number}/" if len(corpora) > 1 else ""
            listed = read_corpus(item)
            utterances += [replace(u, speaker=u.speaker and prefix + u.speaker) for u in listed]
    return with_unique_ids([replace(u, audio=Path(u.audio).absolute()) for u in utterances])


def _follow(trainer: Trainer, model: Model, done: int, steps: Sequence[Step]) -> Model:
    """Run the stages after the first `done`, which must be those that the checkpoint has had."""
    wanted, finished = json.loads(json.dumps(steps)), trainer.finished
    if finished != wanted[: len(finished)]:
        had = ", ".join(step["stage"] for step in finished)
        raise AsrError(
            f"{trainer.folder} holds a run of {had}, and this recipe begins otherwise",
            "delete that folder to start again, or name another with --work",
        )
    if done:
        _log.info("Resuming after stage %d of %d from %s", done, len(steps), trainer.folder)
    for index, step in enumerate(steps[done:], done):
        options = dict(step)
        trainer.stage = options.pop("stage")
        model = stage_function(trainer.stage)(trainer, model, **options)
        trainer.finished = wanted[: index + 1]
        trainer.checkpoint(model, index + 1)
    return model


def _provenance(
    trainer: Trainer, model: Model, steps: Sequence[Step], credit: str
) -> dict[str, Any]:
    frontend, record = model.frontend, trainer.record
    clips = (clip for shard in trainer.shards(copies=False) for clip in shard.clips)
    frames = sum(clip.frames for clip in clips if clip.id in record.fit)
    hours = frames * frontend.filterbank.frame_shift / frontend.sample_rate / 3600
    # A model is shared with others, so it names files without their folders.
    recipe = [{k: Path(v).name if isinstance(v, str) else v for k, v in s.items()} for s in steps]
    facts = {"recipe": recipe, "seed": trainer.seed, "hours": round(hours, 3)}
    facts |= {"utterances": len(record.fit)} | ({"credit": credit} if credit else {})
    return facts


def _prepare(
    trainer: Trainer,
    utterances: list[Utterance],
    lexicon: Lexicon,
    language: str,
    rules: Sequence[Rules],
    ipa: bool,
) -> Model:
    """Fill the trainer's shards, and return an untrained model for the stages to start from."""
    tokens = [token for u in utterances for token in written_words(u.text or "")]
    english = is_english(language)
    if english and not looks_english(tokens):
        raise AsrError("the corpus's text is not English", "name its language, as in --language de")
    spelled = not (lexicon or english)
    lexicon = lexicon or (english_lexicon() if english else {})
    heard = None if spelled else _phones_of(lexicon, ())
    g2p = None if heard is None or ipa or (english and is_arpabet(heard)) else _guesser(lexicon)
    pronouncer = Pronouncer(lexicon, phones=heard, language=language, g2p=g2p, spelled=spelled)
    script = Script.of(tokens, pronouncer, rules)
    usable = sayable(trainer, utterances, script)
    if usable and not script.lexicon:
        raise AsrError("the corpus's transcripts have no words", "write what is said in each")
    phones = _phones_of(script.lexicon if spelled else lexicon, rules)

    bank = Filterbank()
    frontend = Frontend.mfcc(bank, store_audio(trainer, usable, bank))
    topologies, tree = monophone_tying(phones, Topology.left_to_right(), Topology.left_to_right())
    ones = np.ones((tree.num_pdfs, frontend.dimension))
    model = Model(
        frontend, phones, topologies, tree, DiagonalGmm.single(0 * ones, ones),
        pack_lexicon(lexicon), language=language, spelled=spelled,
        rules=rules[0].text if rules else "", guesser=g2p.parts() if g2p else None,
    )  # fmt: skip
    store_transcripts(trainer, model, script)
    return model


def _by_espeak(utterances: Sequence[Utterance], language: str) -> dict[str, Any]:
    """Return a lexicon of the corpus's words in espeak-ng's own phones."""
    from wfst_asr.g2p.espeak import espeak_phones

    tokens = {token for u in utterances for token in written_words(u.text or "")}
    words = sorted(
        {word for token in tokens for way in readings(token, (), language) for word in way}
    )
    return {word: (Pronunciation(said),) for word, said in espeak_phones(words, language).items()}


def _guesser(lexicon: Lexicon) -> G2P | None:
    """Train a G2P, unless the lexicon is too small to learn spelling from, or has no alphabet."""
    if len(lexicon) < _FEWEST_G2P_WORDS:
        return None
    _log.info("Training a G2P on the lexicon")
    try:
        return fit_g2p(lexicon)
    except AsrError as error:
        _log.warning("Words outside the lexicon cannot be guessed: %s", error.problem)
        return None


def _align_with(trainer: Trainer, model: Model, utterances: list[Utterance]) -> None:
    """Fill the trainer's shards, and align them with a trained model."""
    script = script_for(model, (utterance.text or "" for utterance in utterances))
    store_audio(trainer, sayable(trainer, utterances, script), model.frontend.filterbank)
    store_transcripts(trainer, model, script)
    realign(trainer, model)


def _phones_of(lexicon: Lexicon, rules: Sequence[Rules]) -> PhoneSet:
    # From the text, since parsing every entry of a large dictionary takes a second.
    spellings = (line.split("\t")[1] for line in lexicon_to_text(lexicon).split("\n")[:-1])
    names = {*" ".join(spellings).split(), *(name for each in rules for name in each.outputs)}
    if len(names) > MAX_PHONES - 2:
        problem = f"there are {len(names)} phones or letters, and the limit is {MAX_PHONES - 2}"
        raise AsrError(problem, "give a --lexicon that spells words with fewer")
    return PhoneSet.of(names)
