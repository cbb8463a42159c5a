"""Describing any file that the project reads or writes."""

import re
from collections.abc import Callable
from dataclasses import asdict
from os.path import exists
from pathlib import Path
from typing import Any, Literal

from wfst_asr.audio.find import is_audio_name
from wfst_asr.core import container
from wfst_asr.core.errors import AsrError, SourceError, suggest
from wfst_asr.core.files import PathArg, read_bytes, reading
from wfst_asr.core.openfst import MAGIC, machine_from_bytes
from wfst_asr.core.resources import bundled
from wfst_asr.corpus.utterance import is_corpus_name

Kind = Literal["model", "graph", "g2p", "fst", "grammar", "ngram", "lexicon", "rules", "audio",
               "corpus"]  # fmt: skip
Facts = dict[str, Any]

_NAMES = {
    "ngram": r".*\.(arpa|lm)(\.(gz|bz2|xz))?",
    "lexicon": r".*\.(dict?|lex|pls)|(lexicon|cmudict).*",
    "rules": r".*\.rules",
    "grammar": r".*\.(jsgf?|gram|abnf|grxml|xml|srgs|fsg|att|txt)",
    **{kind: rf".*\.{kind}" for kind in ("model", "graph", "g2p", "fst")},
}
_HEADS = {
    "fst": re.escape(MAGIC),
    "audio": rb"RIFF|RF64|fLaC|OggS|FORM|NIST",
    "grammar": rb"(?i)(\xef\xbb\xbf)?\s*#(JSGF|ABNF)",
    "ngram": rb"(?s)(.*\n)?\\data\\\s",
    "lexicon": rb"(?s)[^<]{0,3}<.*<lexicon\s",
}
_LARGEST_FST = 16 << 30


def info(source: PathArg, kind: str | None = None) -> Facts:
    """Return JSON-ready facts about a file, a corpus folder, or a bundled model or grammar.

    The first bytes, or else the name, give the `kind`. The whole file is read and checked, so
    one that is damaged raises AsrError.
    """
    path = _locate(source)
    kind = kind or _kind_of(path)
    if kind not in _DESCRIBERS:
        raise AsrError(f"there is no kind {kind}", f"choose from {', '.join(_DESCRIBERS)}")
    facts = _DESCRIBERS[kind](path)
    size = {"bytes": path.stat().st_size} if path.is_file() else {}
    return {"kind": kind, "path": str(path), **size, **facts}


def _locate(source: PathArg) -> Path:
    if exists(source):  # noqa: PTH110 (Path raises on a long name)
        return Path(source)
    files = [*bundled("grammars").glob("*.jsgf"), *bundled("models").glob("*.model")]
    files += bundled("lexicons").glob("*.rules")
    names = {file.stem: file for file in files}
    if str(source) not in names:
        remedy = f"check the path, or give a bundled name: {', '.join(sorted(names))}"
        raise SourceError(
            source, None, "there is no such file", suggest(str(source), names, remedy)
        )
    return names[str(source)]


def _kind_of(path: Path) -> str:
    if path.is_dir():
        return "corpus"
    if path.is_file():  # a pipe can be read only once
        with reading(path), path.open("rb") as file:
            head = file.read(4096)
        if head[8:10] == b'{"' and b'"wfst_asr"' in head:
            with container.load(path) as stored:
                return stored.kind if stored.kind in _DESCRIBERS else "stored"
        for kind, pattern in _HEADS.items():
            if re.match(pattern, head):
                return kind
    if is_audio_name(path):
        return "audio"
    for kind, name in _NAMES.items():
        if re.fullmatch(name, path.name.lower()):
            return kind
    if is_corpus_name(path):
        return "corpus"
    problem = "neither its name nor its first bytes say what it is"
    raise SourceError(path, None, problem, "give --kind, such as --kind lexicon")


def _model(path: Path) -> Facts:
    from wfst_asr.hmm.tree import LEFT, RIGHT
    from wfst_asr.interop.models import load_model

    model = load_model(path.stem if path.parent == bundled("models") else path)
    sides = sum(bool(model.tree.stand_ins(side).any()) for side in (LEFT, RIGHT))
    gaussians = getattr(model.emissions, "means", None)
    with container.load(path, "model") as stored:
        frontend = stored.manifest["frontend"]
    return {
        "language": model.language,
        "sample_rate": model.frontend.sample_rate,
        "emissions": model.emissions.family,
        "context": ("monophone", "biphone", "triphone")[sides],
        "pdfs": model.tree.num_pdfs,
        **({} if gaussians is None else {"gaussians": gaussians.size // gaussians.shape[-1]}),
        "dimension": model.frontend.dimension,
        "speaker_adaptive": model.speaker_adapted is not None,
        "head": model.head and model.head.parts()[0],
        "guesses_words": model.guesser is not None,
        "phones": list(model.phones.names[2:]),
        "words": len(model.lexicon),
        "rules": model.rules,
        "tying_id": model.tying_id,
        "frontend": frontend,
        "settings": asdict(model.settings),
        "provenance": model.provenance,
    }


def _graph(path: Path) -> Facts:
    from wfst_asr.compiler.compiled import CompiledGraph

    compiled = CompiledGraph.load(path)
    graph, grammar = compiled.graph, compiled.grammar
    return {
        "source": "free text" if grammar is None else "grammar",
        **({} if grammar is None else {"active_rules": list(grammar.roots)}),
        "states": graph.num_states,
        "arcs": len(graph.arcs),
        "pdfs": len(graph.pdfs),
        "words": len(compiled.words) - 1,
        "guessed": list(compiled.guessed),
        "tying_id": compiled.tying_id,
    }


def _g2p(path: Path) -> Facts:
    from wfst_asr.g2p.model import G2P

    g2p = G2P.load(path)
    return {
        "letters": sorted({letter for letters, _ in g2p.graphones for letter in letters}),
        "phones": sorted({phone for _, phones in g2p.graphones for phone in phones}),
        "graphones": len(g2p.graphones),
        "states": len(g2p.final),
        "arcs": len(g2p.cost),
    }


def _stored(path: Path) -> Facts:
    with container.load(path) as stored:
        shapes = {name: list(array.shape) for name, array in stored.arrays.items()}
        return {"kind": stored.kind, "manifest": stored.manifest, "arrays": shapes}


def _fst(path: Path) -> Facts:
    machine, inputs, outputs = machine_from_bytes(read_bytes(path, limit=_LARGEST_FST), path)
    return {
        "states": machine.num_states,
        "arcs": machine.num_arcs,
        "acceptor": bool((machine.ilabel == machine.olabel).all()),
        "input_symbols": len(inputs or ()),
        "output_symbols": len(outputs or ()),
    }


def _grammar(path: Path) -> Facts:
    from wfst_asr.grammar.load import load_grammar

    grammar = load_grammar(path)
    return {
        "active_rules": list(grammar.roots),
        "rules": len(grammar.rules),
        "empty_rules": list(grammar.empty),
        "words": len(grammar.tokens()),
        "files": list(map(str, grammar.files)),
    }


def _ngram(path: Path) -> Facts:
    from wfst_asr.lm.arpa import read_arpa
    from wfst_asr.lm.ngram import MARKERS

    ngram = read_arpa(path)
    words = len(ngram.words) - len(MARKERS)
    return {"order": ngram.order, "words": words, "ngrams": list(ngram.counts)}


def _lexicon(path: Path) -> Facts:
    from wfst_asr.lexicon.read import read_lexicon

    lexicon = read_lexicon(path)
    ways = [way for word in lexicon for way in lexicon[word]]
    phones = sorted({phone for way in ways for phone in way.phones})
    return {"words": len(lexicon), "pronunciations": len(ways), "phones": phones}


def _rules(path: Path) -> Facts:
    from wfst_asr.lexicon.rules import read_rules

    rules = read_rules(path)
    return {
        "rules": len(rules.rules),
        "optional": sum(rule.probability < 1 for rule in rules.rules),
        "across_words": sum(rule.across for rule in rules.rules),
        "produces": list(rules.outputs),
    }


def _audio(path: Path) -> Facts:
    from wfst_asr.audio.read import describe_audio

    audio = describe_audio(path)
    return {
        "format": audio.format,
        "sample_rate": audio.rate,
        "channels": audio.channels,
        "seconds": round(audio.seconds, 3),
    }


def _corpus(path: Path) -> Facts:
    from wfst_asr.audio.read import describe_audio
    from wfst_asr.core.words import fold
    from wfst_asr.corpus.read import read_corpus

    utterances, seconds, unreadable = read_corpus(path, need_text=False), 0.0, []
    lengths: dict[Path, float] = {}
    for utterance in utterances:
        if utterance.audio not in lengths:
            try:
                lengths[utterance.audio] = describe_audio(utterance.audio).seconds
            except AsrError:
                lengths[utterance.audio] = 0.0
                unreadable.append(str(utterance.audio))
        start, end = utterance.span or (0.0, lengths[utterance.audio])
        seconds += max(min(end, lengths[utterance.audio]) - start, 0)
    words = [fold(word) for utterance in utterances for word in (utterance.text or "").split()]
    return {
        "utterances": len(utterances),
        "transcribed": sum(utterance.text is not None for utterance in utterances),
        "speakers": len({utterance.speaker for utterance in utterances} - {None}),
        "seconds": round(seconds, 3),
        "words": len(words),
        "distinct_words": len(set(words)),
        "unreadable": unreadable,
    }


_DESCRIBERS: dict[str, Callable[[Path], Facts]] = {
    "model": _model, "graph": _graph, "g2p": _g2p, "fst": _fst, "grammar": _grammar,
    "ngram": _ngram, "lexicon": _lexicon, "rules": _rules, "audio": _audio, "corpus": _corpus,
    "stored": _stored,
}  # fmt: skip
