"""A folder of Kaldi's GMM training as an ordinary model."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, within
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, read_text
from wfst_asr.core.foreign import refuse_foreign
from wfst_asr.core.language import is_english
from wfst_asr.core.phones import SILENCE, Position, phone_of, position_of
from wfst_asr.core.words import fold
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.emissions.resize import with_garbage
from wfst_asr.features.frontend import Frontend
from wfst_asr.features.means import USUAL_SPREAD
from wfst_asr.interop.features import read_frontend
from wfst_asr.interop.mdl import Mdl, read_mdl
from wfst_asr.interop.mfa import as_kaldi_folder, is_mfa_model
from wfst_asr.interop.phones import PhoneMap, convert_topologies, map_phones, read_tree
from wfst_asr.interop.tokens import kaldi_file
from wfst_asr.lexicon.entries import Lexicon, Pronunciation
from wfst_asr.lexicon.ipa import is_arpabet
from wfst_asr.lexicon.read import read_lexicon
from wfst_asr.model.model import Model, pack_lexicon
from wfst_asr.model.settings import Settings

_PLACES = "", "phones/", "conf/", "graph*/", "graph*/phones/"
_log = logging.getLogger(__name__)


def import_kaldi(
    folder: PathArg,
    *,
    lexicon: PathArg | None = None,
    mfcc_config: PathArg | None = None,
    language: str = "en",
) -> Model:
    """Convert the GMM in a folder such as exp/tri3b, or in a Montreal Forced Aligner zip.

    docs/large-vocabulary.md lists the files.

    Args:
        lexicon: Pronunciations for the model to carry, in place of any in the folder.
        mfcc_config: By default mfcc.conf, in the folder or in the recipe's conf/ above it.

    Raises:
        AsrError: If a file is missing, damaged, unsupported or from another model.
    """
    refuse_foreign(folder := Path(folder))
    if is_mfa_model(folder):
        if mfcc_config is not None:
            problem = "this is an MFA model, whose features come from its meta.json"
            raise SourceError(folder, None, problem, "leave out --mfcc-config")
        with as_kaldi_folder(folder, language) as unpacked:
            return _convert(unpacked, lexicon, None, language)
    if not folder.is_dir():
        raise SourceError(folder, None, "this is not a folder", "give the one that holds final.mdl")
    return _convert(folder, lexicon, mfcc_config, language)


def _convert(
    folder: Path, lexicon: PathArg | None, mfcc_config: PathArg | None, language: str
) -> Model:
    model_file = _require(folder, "final.mdl")
    mdl = read_mdl(model_file)
    lists = (_find(folder, name) for name in ("word_boundary.int", "optional_silence.txt"))
    mapped = map_phones(mdl, _require(folder, "phones.txt"), *lists)
    tree = read_tree(_require(folder, "tree"), mdl, mapped)
    frontend = _frontend(folder, mfcc_config, mdl)
    frames = _frames(folder, mdl)
    moves = mdl.transitions
    labels = np.array([mapped.labels[phone] for phone in moves.phone.tolist()])
    silent = np.isin(np.arange(len(frames)), moves.pdf[phone_of(labels) == SILENCE])
    between = position_of(labels) == Position.BETWEEN
    noisy = silent if between.all() else np.isin(np.arange(len(frames)), moves.pdf[between])
    first, adapted, speech = _first_pass(folder, mdl), None, frames * ~noisy
    try:
        if first is not mdl.gmm:
            adapted = _with_garbage_pdf(mdl.gmm, speech)
        return Model(
            _with_contrast(frontend, first, speech, frames * silent), mapped.phones,
            convert_topologies(mdl, mapped, frames), tree, _with_garbage_pdf(first, speech),
            pack_lexicon(_lexicon(folder, lexicon, mapped, language)), language,
            speaker_adapted=adapted, provenance={"imported": "Kaldi"},
            settings=Settings(acoustic_scale=1 / 15, silence_probability=0.5, word_cost=0.0),
            foreign_labels=np.column_stack([moves.pdf, labels, moves.state, moves.onward]),
        )  # fmt: skip
    except ValueError as error:
        problem = f"this model cannot be converted: {error}"
        raise SourceError(model_file, None, problem, "check that Kaldi decodes with it") from None


def _find(folder: Path, name: str) -> Path | None:
    found = (path for place in _PLACES for path in sorted(folder.glob(place + name)))
    return next(found, None)


def _require(folder: Path, name: str) -> Path:
    if (path := _find(folder, name)) is None:
        raise SourceError(folder, None, f"there is no {name} here", "copy it from Kaldi's recipe")
    return path


def _frontend(folder: Path, conf: PathArg | None, mdl: Mdl) -> Frontend:
    above = (parent / "conf/mfcc.conf" for parent in folder.resolve().parents[:2])
    conf = conf or _find(folder, "mfcc.conf") or next(filter(Path.is_file, above), None)
    if conf is None:
        remedy = "give the recipe's with --mfcc-config; an empty file means Kaldi's defaults"
        raise SourceError(folder, None, "there is no mfcc.conf here", remedy)
    if not (folder / "meta.json").exists():
        _log.info("Taking the features from %s", conf)
    names = "cmvn_opts", "splice_opts", "delta_opts", "final.mat"
    cmvn, splice, deltas, matrix = (_find(folder, name) for name in names)
    frontend = read_frontend(Path(conf), cmvn, splice, deltas, matrix or _find(folder, "lda.mat"))
    if frontend.dimension != mdl.gmm.dimension:
        problem = (
            f"its features have {frontend.dimension} values, and its model {mdl.gmm.dimension}"
        )
        remedy = "give the final.mat and mfcc.conf of its training; pitch is not supported"
        raise SourceError(folder, None, problem, remedy)
    return frontend


def _frames(folder: Path, mdl: Mdl) -> Doubles:
    """Return each pdf's share of the training data: counted, or else judged by its size."""
    if (path := _find(folder, "final.occs")) is None:
        return mdl.gmm.sizes.astype(np.float64) ** 2
    with kaldi_file(path, "vector of counts") as tokens:
        counts = tokens.vector()
        if len(counts) != mdl.gmm.num_pdfs or not within(counts, 0, 1e15):
            raise ValueError(f"it should hold a count for each of {mdl.gmm.num_pdfs} pdfs")
    return counts + 1e-3


def _first_pass(folder: Path, mdl: Mdl) -> DiagonalGmm:
    """Return the densities for features that no speaker's transform has touched."""
    if (path := _find(folder, "final.alimdl")) is None:
        return mdl.gmm
    first = read_mdl(path)
    sizes = {(gmm.num_pdfs, gmm.dimension) for gmm in (first.gmm, mdl.gmm)}
    if len(sizes) > 1 or not np.array_equal(first.transitions.pdf, mdl.transitions.pdf):
        raise SourceError(path, None, "it does not fit final.mdl", "take both from one folder")
    return first.gmm


def _with_garbage_pdf(gmm: DiagonalGmm, speech: Doubles) -> DiagonalGmm:
    if not speech.any():
        raise ValueError("it has no phone but silence")
    tables: tuple[Indices, ...] = gmm.sizes, gmm.weights, gmm.means, gmm.variances
    longer = DiagonalGmm(*(np.concatenate([table, np.ones_like(table[:1])]) for table in tables))
    return with_garbage(longer, gmm.num_pdfs, np.append(speech, 0))


def _with_contrast(
    frontend: Frontend, gmm: DiagonalGmm, speech: Doubles, quiet: Doubles
) -> Frontend:
    """Add the spectrum of speech relative to silence, which a stream's first means rest on."""
    shares = speech / speech.sum() - quiet / quiet.sum()
    contrast = (shares[gmm.owners] * gmm.weights) @ gmm.means
    steady = frontend.transform[:, :-1].reshape(gmm.dimension, -1, frontend.basis.shape[1]).sum(1)
    cepstra = np.linalg.lstsq(steady, contrast, rcond=1e-3)[0]
    cepstra *= USUAL_SPREAD if frontend.normalisation == "mean-variance" else 1
    return replace(frontend, usual=cepstra @ np.linalg.pinv(frontend.basis))


def _lexicon(folder: Path, given: PathArg | None, mapped: PhoneMap, language: str) -> Lexicon:
    path = given or _find(folder, "lexiconp.txt") or _find(folder, "lexicon.txt")
    if path is not None:
        return read_lexicon(path, phones=mapped.phones)
    if (path := _find(folder, "align_lexicon.txt")) is not None:
        return _align_lexicon(path, mapped)
    if not (is_english(language) and is_arpabet(mapped.phones)):
        _log.warning("The model has no lexicon; give one with --lexicon, now or when compiling.")
    return {}


def _align_lexicon(path: Path, mapped: PhoneMap) -> Lexicon:
    """Read lines of a word, the same word again, and phones with position suffixes."""
    lexicon: dict[str, list[Pronunciation]] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (fields := line.split()) or fields[0] == "<eps>":
            continue
        phones = tuple(mapped.bare.get(name, "") for name in fields[2:])
        if not phones or "" in phones:
            problem = f"expected a word twice and then phones of the model, not {line[:60]!r}"
            raise SourceError(path, number, problem, "use the model's own lexicon, or --lexicon")
        ways = lexicon.setdefault(fold(fields[0]), [])
        if Pronunciation(phones) not in ways:
            ways.append(Pronunciation(phones))
    return lexicon
