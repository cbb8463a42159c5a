"""Other recognisers' models, which are easily taken for something that can be used here."""

import os
from pathlib import Path

from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg, reading

_OWN_MODEL = "leave out -m for the bundled model, or make one with `train`"
_FOLDERS = (
    (("am/final.mdl", "ivector/final.ie"), "a Vosk model, whose neural network cannot be used here",
     f"{_OWN_MODEL}; Vosk's clients can still connect to `serve`"),
    (("mdef", "*/mdef", "model_parameters/*/mdef"), "a CMU Sphinx model, which cannot be used here",
     f"{_OWN_MODEL}; its dictionary and JSGF grammars work as they are"),
)  # fmt: skip
_LANGUAGE_MODELS = (
    ((b"Trie Language Model", b"Darpa Trigram LM"), "a CMU Sphinx binary language model",
     "convert it to ARPA: sphinx_lm_convert -i MODEL.lm.bin -ofmt arpa -o MODEL.arpa"),
    ((b"mmap lm ",), "a KenLM binary language model", "give the ARPA file that it was built from"),
)  # fmt: skip


def refuse_foreign(path: PathArg) -> None:
    """Raise SourceError for a Vosk or Sphinx model's folder, or a binary language model."""
    with reading(path):
        if os.path.isdir(path):  # noqa: PTH112 (Path raises on a long name)
            for patterns, kind, remedy in _FOLDERS:
                if any(any(Path(path).glob(pattern)) for pattern in patterns):
                    raise SourceError(path, None, f"this is {kind}", remedy)
        elif os.path.isfile(path):  # noqa: PTH113 (and a pipe can be read only once)
            with Path(path).open("rb") as file:
                head = file.read(20)
            for marks, kind, remedy in _LANGUAGE_MODELS:
                if any(mark in head for mark in marks):
                    raise SourceError(path, None, f"this is {kind}", remedy)
