"""An HCLG.fst as a graph: an exported one, or Kaldi's for the model that was imported with it."""

from pathlib import Path

import numpy as np

from wfst_asr.compiler.compiled import CompiledGraph
from wfst_asr.compiler.edits import NamedFst, compiled_hclg
from wfst_asr.compiler.symbols import names_states
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Ints, within
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import read_bytes, read_text
from wfst_asr.core.openfst import Symbols, machine_from_bytes, symbols_from_text
from wfst_asr.core.phones import Position, position_of
from wfst_asr.hmm.topology import MAX_STATES
from wfst_asr.model.model import Model
from wfst_asr.search.graph import Graph
from wfst_asr.search.layout import localised

MAX_GRAPH_BYTES = 16 << 30
_WORDS, _STATES = "words.txt", "states.txt"


def read_hclg(path: Path, model: Model) -> CompiledGraph:
    """Read a graph whose input symbols name HMM states, or else one of Kaldi's transition ids.

    A symbol table that the file lacks is read from beside it. Raises AsrError if a file is damaged,
    or the files and the model do not belong together.
    """
    fst = NamedFst(*machine_from_bytes(read_bytes(path, limit=MAX_GRAPH_BYTES), path))
    if fst.inputs is None and path.with_name(_STATES).exists():
        fst = fst._replace(inputs=_read_symbols(path.with_name(_STATES)))
    if fst.inputs is not None and (names_states(fst.inputs) or not len(model.foreign_labels)):
        outputs = fst.outputs or _read_symbols(path.with_name(_WORDS))
        return compiled_hclg(fst._replace(outputs=outputs), model, str(path))
    graph, words = _of_kaldi(fst.machine, path, model)
    del fst
    return CompiledGraph(localised(graph), words, model.tying_id)


def _of_kaldi(machine: ArrayFst, path: Path, model: Model) -> tuple[Graph, tuple[str, ...]]:
    if not len(model.foreign_labels):
        problem = "a Kaldi graph needs the Kaldi model that it was built for"
        remedy = "convert that with `wfst-asr import`, and give it with -m; a graph made from"
        raise AsrError(problem, f"{remedy} exported stages needs {_STATES} beside it instead")
    pdf, label, state, onward = np.vstack([[-1, 0, 0, -1], model.foreign_labels]).T
    if (position_of(label[1:]) == Position.BETWEEN).all():
        problem = "this model's phones are not marked by position, so its graph hides word times"
        raise SourceError(path, None, problem, "give the n-gram itself with --lm")
    words = _read_words(word_table := path.with_name(_WORDS))
    if cause := _misfit(machine, label, state, onward):
        problem = f"the graph was built for another model: {cause}"
        raise SourceError(path, None, problem, "give its own model, or run mkgraph.sh for this one")
    written = np.unique(machine.olabel[machine.olabel > 0])
    if not within(written, 1, len(words)) or not all(words[word] for word in written.tolist()):
        problem = f"it lacks words that {path.name} writes, whose labels go up to {written[-1]}"
        raise SourceError(
            word_table, None, problem, "use the words.txt that the graph was built with"
        )
    # mkgraph.sh puts self-loops after the other transitions, so a phone begins by leaving state 0.
    mark = np.where((state == 0) & (onward != 0), label, 0)
    try:
        return Graph.of(machine, pdf, mark), words
    except ValueError as error:
        raise SourceError(path, None, str(error), "build it again with mkgraph.sh") from None


def _read_symbols(path: Path) -> Symbols:
    return symbols_from_text(read_text(path), path)


def _read_words(path: Path) -> tuple[str, ...]:
    symbols = _read_symbols(path) | {0: ""}
    if max(symbols) > 1000 + 10 * len(symbols):
        problem = f"its {len(symbols)} words have numbers up to {max(symbols)}"
        raise SourceError(path, None, problem, "number them in a row, as prepare_lang.sh does")
    return tuple(symbols.get(number, "") for number in range(max(symbols) + 1))


def _misfit(machine: ArrayFst, label: Ints, state: Ints, onward: Ints) -> str | None:
    """Say why these input labels cannot be the transitions that the tables describe."""
    if not within(machine.ilabel, 0, len(label)):
        return f"it reads label {machine.ilabel.max()}, and the model has {len(label) - 1}"
    loops = (state == onward)[machine.ilabel]
    if (loops & (machine.source != machine.target)).any():
        return "its self-loops are not the model's"
    # Each transition must go on from the phone and HMM state to which the one before it led.
    leaves = np.where(state > 0, label * MAX_STATES + state, 0).astype(np.int32)
    reaches = np.where(onward > 0, label * MAX_STATES + onward, 0).astype(np.int32)
    moves = ~loops & (machine.ilabel > 0)
    labels, place = machine.ilabel[moves], np.full(machine.num_states, -1, np.int32)
    place[machine.target[moves]] = reaches[labels]
    before = place[machine.source[moves]]
    if ((before >= 0) & (before != leaves[labels])).any():
        return "its arcs do not follow the model's HMMs"
    return None
