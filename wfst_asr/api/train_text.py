"""Training the two kinds of model that need no audio: n-grams and G2P."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from wfst_asr.core.arrays import Ints, offsets_of, ranges
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg, decode_text
from wfst_asr.core.language import is_english
from wfst_asr.core.words import fold
from wfst_asr.corpus.read import read_corpus
from wfst_asr.corpus.utterance import is_corpus_name
from wfst_asr.g2p.model import G2P
from wfst_asr.g2p.train import ORDER, PRUNE, fit_g2p
from wfst_asr.lexicon.entries import Lexicon
from wfst_asr.lexicon.read import english_lexicon, read_lexicon
from wfst_asr.lexicon.spoken import readings
from wfst_asr.lm import estimate
from wfst_asr.lm.arpa import NGramArg, as_ngram, read_blocks
from wfst_asr.lm.ngram import BEGIN, END, MARKERS, ROOT, UNKNOWN, NGram
from wfst_asr.lm.reshape import interpolated, pruned

Texts = PathArg | Sequence[PathArg]
_LINE_END = "\0"  # cannot occur in text


def train_lm(
    texts: Texts,
    *,
    order: int = 3,
    prune: float = 0.0,
    interpolate: NGramArg | None = None,
    weight: float = 0.5,
    language: str = "en",
    verbatim: bool = False,
) -> NGram:
    """Estimate a modified Kneser-Ney model over folded words.

    Args:
        texts: Text files with a sentence on each line, compressed or not, or speech corpora.
        prune: Drop n-grams whose loss raises perplexity by less than this fraction.
        interpolate: A model to mix in, before pruning, with the share `weight`.
        verbatim: Keep tokens as they are, instead of turning them into spoken words.
    """
    if not 0 < weight < 1:
        raise AsrError(f"the weight cannot be {weight}", "choose one between 0 and 1")
    other = None if interpolate is None else as_ngram(interpolate)
    labels: defaultdict[str, int] = defaultdict(lambda: len(labels))
    labels.update({word: label for label, word in enumerate((*MARKERS, UNKNOWN))})
    stream = _stream(texts, labels.__getitem__, language, verbatim)
    if other is None:
        return estimate.kneser_ney(stream, tuple(labels), order=order, prune=prune)
    own = estimate.kneser_ney(stream, tuple(labels), order=order)
    mixed = interpolated([own, other], [1 - weight, weight])
    return pruned(mixed, prune) if prune else mixed


def perplexity(
    ngram: NGramArg, texts: Texts, *, language: str = "en", verbatim: bool = False
) -> estimate.Perplexity:
    """Measure a model on text, which is read as `train_lm` reads it."""
    model = as_ngram(ngram)
    stream = _stream(texts, lambda word: model.label(word) or ROOT, language, verbatim)
    return estimate.perplexity(model, stream)


def train_g2p(lexicon: PathArg | Lexicon, *, order: int = ORDER, prune: float = PRUNE) -> G2P:
    """Train a model that guesses pronunciations like those of a lexicon."""
    words = lexicon if isinstance(lexicon, Mapping) else read_lexicon(lexicon)
    return fit_g2p(words, order=order, prune=prune)


def _stream(texts: Texts, label_of: Callable[[str], int], language: str, verbatim: bool) -> Ints:
    """Return the text as labels. Each distinct token is read aloud once, however common it is."""
    paths = list(texts) if isinstance(texts, Sequence) and not isinstance(texts, str) else [texts]
    numbers: defaultdict[str, int] = defaultdict(lambda: len(numbers), {_LINE_END: 0})
    blocks = [np.zeros(1, np.int32)]
    for block in chain.from_iterable(map(_blocks, paths)):
        tokens = block.replace("\n", f" {_LINE_END} ").split()
        blocks.append(np.fromiter(map(numbers.__getitem__, tokens), np.int32, len(tokens)))
    spoken = [[END, BEGIN]]
    for token in list(numbers)[1:]:
        words = [fold(token)] if verbatim else _spoken(token, language)
        spoken.append([label_of(word) for word in words if word not in MARKERS])
    flat = np.fromiter(chain.from_iterable(spoken), np.int32)
    sizes = np.array([len(labels) for labels in spoken])
    starts = offsets_of(sizes)
    stream = np.concatenate([flat[ranges(starts[block], sizes[block])] for block in blocks])[1:-1]
    empty = (stream[:-1] == BEGIN) & (stream[1:] == END)
    if 2 * empty.sum() == len(stream):
        names = ", ".join(map(str, paths)) or "the text"
        raise AsrError(f"there are no words in {names}", "give text with a sentence on each line")
    return stream[~(np.append(empty, False) | np.append(False, empty))]


def _spoken(token: str, language: str) -> Iterable[str]:
    plain = token.replace("'", "").isalpha() and token.strip("'") == token
    if plain or fold(token) == UNKNOWN:
        return [fold(token)]
    known = english_lexicon() if is_english(language) else ()
    return readings(token, known, language)[0]


def _blocks(path: PathArg) -> Iterator[str]:
    if Path(path).is_dir() or is_corpus_name(Path(path)):
        yield "".join(" ".join((item.text or "").split()) + "\n" for item in read_corpus(path))
        return
    line = 0
    for block in read_blocks(path):
        if not line and b"\\data\\" in block[:4096].split():
            remedy = "give it with --interpolate to mix it in"
            raise SourceError(path, None, "this is an ARPA file, not text", remedy)
        try:
            yield decode_text(block, path)
        except SourceError as error:
            raise SourceError(path, line + (error.line or 1), error.problem, error.remedy) from None
        line += block.count(b"\n")
