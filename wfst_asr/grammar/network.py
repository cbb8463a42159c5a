"""Grammars that are automata already: Sphinx FSG files and OpenFst acceptors."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import decode_text, read_text
from wfst_asr.core.openfst import MAGIC, acceptor_from_text, machine_from_bytes, symbols_from_text
from wfst_asr.grammar.document import Document
from wfst_asr.grammar.nodes import Network

_Row = tuple[int, int, str, float]
_FIELDS = {"N": "NUM_STATES", "S": "START_STATE", "F": "FINAL_STATE", "T": "TRANSITION"}
_HEADER = ("NUM_STATES", "START_STATE", "FINAL_STATE")
_MAX_PASSES = 1000


def read_fsg(text: str, document: Document) -> None:
    """Fill the document with one rule. Probabilities count relative to a state's likeliest."""
    name, ended = "", False
    header: dict[str, int] = {}
    arcs: list[_Row] = []
    for line, row in enumerate(text.split("\n"), 1):
        keyword, *fields = row.split() or ["#"]
        keyword = _FIELDS.get(keyword.upper(), keyword.upper())
        try:
            if ended := keyword == "FSG_END":
                break
            if keyword == "FSG_BEGIN":
                name = "".join(fields[:1]).strip("<>")
            elif keyword in _HEADER and len(fields) == 1:
                size = math.inf if keyword == "NUM_STATES" else header.get("NUM_STATES", math.inf)
                header[keyword] = _state(fields[0], size)
            elif keyword == "TRANSITION" and len(fields) in (3, 4):
                arcs += _transition(fields, header.get("NUM_STATES", math.inf))
            elif not keyword.startswith("#"):
                remedy = "write a transition as: TRANSITION from to probability [word]"
                raise AsrError(f"{row.strip()!r:.60} is not a line of an FSG", remedy)
        except AsrError as error:
            document.fault(line, error.problem, error.remedy)
    if missing := [key for key in _HEADER if key not in header] + ["FSG_END"] * (not ended):
        document.fault(None, f"the FSG lacks {', '.join(missing)}", "check that it is whole")
        return
    best: dict[int, float] = {}
    for source, _, _, cost in arcs:
        best[source] = min(cost, best.get(source, cost))
    arcs = [(source, target, word, cost - best[source]) for source, target, word, cost in arcs]
    body = _trimmed(header["START_STATE"], arcs, {header["FINAL_STATE"]: 0.0})
    document.define(name or document.name, body, None, public=True)


def _state(text: str, size: float) -> int:
    if not (text.isdecimal() and len(text) < 18 and int(text) < size):
        raise AsrError(f"there is no state {text!r:.40}", "number states from 0, below NUM_STATES")
    return int(text)


def _transition(fields: list[str], size: float) -> list[_Row]:
    try:
        chance = float(fields[2])
    except ValueError:
        chance = math.nan
    if not 0 <= chance <= 1.001:  # Sphinx's own writer rounds a little above 1
        raise AsrError(f"{fields[2]!r:.40} is not a probability", "write a number from 0 to 1")
    source, target = _state(fields[0], size), _state(fields[1], size)
    return [(source, target, "".join(fields[3:]), -math.log(chance))] if chance else []


def read_openfst(data: bytes, path: Path, document: Document) -> None:
    """Fill the document with one rule. A binary file's words are attached, or in words.txt."""
    if data.startswith(MAGIC):
        machine, inputs, outputs = machine_from_bytes(data, path)
        symbols = inputs or outputs or {}
        if not symbols and (table := path.with_name("words.txt")).is_file():
            symbols = symbols_from_text(read_text(table), table)
            document.companions.append(table)
    else:
        machine, symbols = acceptor_from_text(decode_text(data, path), path)
    body = network_of(machine, symbols, str(path))
    document.define(document.name.removesuffix(".fst"), body, None, public=True)


def network_of(machine: ArrayFst, symbols: Mapping[int, str], name: str) -> Network:
    """Return a word acceptor with its costs unchanged; raise SourceError if it is not one.

    Back-off marks (#0) and sentence marks (<s>, </s>), as in Kaldi's G, read no word.
    """
    words = {0: ""}
    for label in np.union1d(machine.ilabel, machine.olabel).tolist():
        if label and label not in symbols:
            remedy = "attach its symbol table, or put that beside the file as words.txt"
            raise SourceError(name, None, f"label {label} has no word", remedy)
        if label:
            words[label] = "" if symbols[label] in ("#0", "<s>", "</s>") else symbols[label]
    spoken = [words[label] for label in machine.ilabel.tolist()]
    if spoken != [words[label] for label in machine.olabel.tolist()]:
        remedy = "keep one side, with fstproject"
        raise SourceError(name, None, "this is a transducer, and G must be an acceptor", remedy)
    if _has_negative_cycle(machine):
        remedy = "use costs that are negative log probabilities"
        raise SourceError(name, None, "a cycle of arcs has a negative cost", remedy)
    columns = machine.source.tolist(), machine.target.tolist(), spoken, machine.cost.tolist()
    finals = {s: cost for s, cost in enumerate(machine.final.tolist()) if cost < math.inf}
    return _trimmed(machine.start, list(zip(*columns, strict=True)), finals)


def _has_negative_cycle(machine: ArrayFst) -> bool:
    """Run Bellman-Ford from all states at once; without such a cycle it soon settles."""
    distance = np.zeros(machine.num_states)
    for _ in range(min(machine.num_states, _MAX_PASSES) + 1):
        reached = distance[machine.source] + machine.cost
        if not (better := reached < distance[machine.target] - 1e-6).any():
            return False
        np.minimum.at(distance, machine.target[better], reached[better])
    return True


def _trimmed(start: int, arcs: Sequence[_Row], finals: Mapping[int, float]) -> Network:
    """Keep the states on complete paths, and number them from the start."""
    ending = _reach(finals, ((target, source) for source, target, _, _ in arcs))
    number = _reach([start], (arc[:2] for arc in arcs if arc[1] in ending))
    return Network(
        tuple((number[s], number[t], w, c) for s, t, w, c in arcs if s in number and t in number),
        tuple((number[state], cost) for state, cost in finals.items() if state in number),
    )


def _reach(starts: Iterable[int], steps: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Return the states that the steps lead to, numbered in order of discovery."""
    onward = defaultdict(list)
    for source, target in steps:
        onward[source].append(target)
    queue = list(starts)
    number = {state: i for i, state in enumerate(queue)}
    for state in queue:
        for target in onward[state]:
            if target not in number:
                number[target] = len(queue)
                queue.append(target)
    return number
