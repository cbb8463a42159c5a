"""Speech recognition with weighted finite-state transducers.

Public names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AsrError": "core.errors",
    "SourceError": "core.errors",
    "Result": "core.result",
    "Word": "core.result",
    "Recognizer": "api.recognizer",
    "Model": "model.model",
    "load_model": "interop.models",
    "download": "pretrained.whisper",
    "train": "training.train",
    "check": "diagnostics.check",
    "Grammar": "grammar.tree",
    "load_grammar": "grammar.load",
    "grammar_from_text": "grammar.load",
    "grammar_from_phrases": "grammar.load",
    "ListEntry": "grammar.lists",
    "read_keywords": "grammar.lists",
    "read_list": "grammar.lists",
    "Aligner": "api.aligner",
    "Spotter": "api.spotter",
    "listen": "api.microphone",
    "serve": "server.serve",
    "adapt": "api.adapt",
    "evaluate_corpus": "api.evaluate",
    "import_kaldi": "interop.kaldi",
    "info": "diagnostics.info",
    "calibrate": "diagnostics.calibrate",
    "explain": "diagnostics.explain",
    "train_lm": "api.train_text",
    "train_g2p": "api.train_text",
    "perplexity": "api.train_text",
    "read_arpa": "lm.arpa",
    "write_arpa": "lm.arpa",
    "read_lexicon": "lexicon.read",
    "read_rules": "lexicon.rules",
    "rules_from_text": "lexicon.rules",
    "word_lattice": "api.lattices",
    "save_lattice": "api.lattices",
    "Rescorer": "api.lattices",
    "WordLattice": "lattice.words",
    "oracle_error_rate": "lattice.words",
    "list_recordings": "corpus.recordings",
    "transcribe_batch": "api.batch",
    "transcribe_corpus": "api.batch",
    "Transducers": "api.transducers",
    "by_recording": "api.save_alignment",
    "cut_corpus": "api.cut",
    "save_alignment": "api.save_alignment",
    "write_alignment": "api.save_alignment",
    "Stream": "api.stream",
    "transcribe_pipe": "api.pipe",
    "microphones": "audio.microphone",
    "pronounce": "api.pronounce",
    "read_audio": "audio.read",
    "Utterance": "corpus.utterance",
    "read_corpus": "corpus.read",
    "write_corpus": "corpus.read",
    "read_transcript": "corpus.transcripts",
    "score": "evaluate.score",
    "combine": "evaluate.rover",
    "Voting": "evaluate.rover",
    "format_result": "evaluate.formats",
    "MarkovChain": "hmm.plain",
    "HiddenMarkovModel": "hmm.plain",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
