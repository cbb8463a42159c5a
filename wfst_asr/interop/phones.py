"""Kaldi's phones, their topologies and their decision tree, in terms of our labels."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import read_text
from wfst_asr.core.openfst import symbols_from_text
from wfst_asr.core.phones import (
    ANY_SPEECH,
    ANY_SPEECH_NAME,
    MAX_PHONES,
    SILENCE,
    SILENCE_NAME,
    PhoneSet,
    Position,
    label_of,
    phone_of,
)
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import CENTRE, LEAF, LEFT, RIGHT, SLOT, Tree
from wfst_asr.interop.mdl import Mdl
from wfst_asr.interop.tokens import kaldi_file

_BOUNDARIES = dict(zip(("nonword", "begin", "internal", "end", "singleton"), Position, strict=True))
_SUFFIXES = dict(zip(("_B", "_I", "_E", "_S"), list(Position)[1:], strict=True))
_GARBAGE_STATES = 8
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class PhoneMap:
    """How Kaldi's phones and our labels correspond.

    Attributes:
        labels: Our label for each of Kaldi's phone numbers.
        numbers: (labels,) Kaldi's number for each label, or for the nearest that it has.
        bare: Our name for each of Kaldi's names, with or without its position suffix.
    """

    phones: PhoneSet
    labels: dict[int, int]
    numbers: Indices
    bare: dict[str, str]


def map_phones(mdl: Mdl, table: Path, boundaries: Path | None, silence: Path | None) -> PhoneMap:
    """Read phones.txt, and word_boundary.int and optional_silence.txt where there are any."""
    symbols = symbols_from_text(read_text(table), table)
    names = {number: name for number, name in symbols.items() if number and name[0] != "#"}
    if names.keys() != mdl.shapes.keys() or len(names) > MAX_PHONES - 2:
        problem = f"its {len(names)} phones are not the model's {len(mdl.shapes)}, or are too many"
        raise SourceError(
            table, None, problem, "use the phones.txt that the model was trained with"
        )
    positions = {n: _SUFFIXES.get(name[-2:], Position.BETWEEN) for n, name in names.items()}
    if boundaries is not None:
        positions = _read_positions(boundaries, set(names))
    stems = {n: re.sub("(?<=.)_[BIES]$", "", name) if positions[n] else name
             for n, name in sorted(names.items())}  # fmt: skip
    named = read_text(silence).strip() if silence else ""
    quiet = named if named in stems.values() else next(iter(stems.values()))
    taken = SILENCE_NAME, ANY_SPEECH_NAME
    ours = {stem: f"{stem}'" if stem in taken else stem for stem in stems.values()}
    ours[quiet] = SILENCE_NAME
    phones = PhoneSet((*taken, *sorted(set(ours.values()) - {SILENCE_NAME})))
    labels = {n: label_of(phones.names.index(ours[stems[n]]), positions[n]) for n in stems}

    numbers = np.zeros(phones.num_labels, np.int32)
    for number, label in labels.items():
        numbers[label_of(phone_of(label), np.arange(len(Position)))] = number
    numbers[list(labels.values())] = list(labels)
    noise = phones.find("SPN") or SILENCE  # Kaldi's own stand-in for an unknown word
    every = np.arange(len(Position))
    numbers[label_of(ANY_SPEECH, every)] = numbers[label_of(noise, every)]
    return PhoneMap(phones, labels, numbers, ours | {names[n]: ours[stems[n]] for n in names})


def _read_positions(path: Path, phones: set[int]) -> dict[int, Position]:
    positions = {}
    remedy = "use the word_boundary.int that the model was trained with"
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if found := re.fullmatch(
            rf"\s*([0-9]{{1,9}})\s+({'|'.join(_BOUNDARIES)})\s*", line.lower()
        ):
            positions[int(found[1])] = _BOUNDARIES[found[2]]
        elif line.strip():
            problem = f"expected a phone's number and its place in a word, not {line[:60]!r}"
            raise SourceError(path, number, problem, remedy)
    if positions.keys() != phones:
        problem = f"its {len(positions)} phones are not the model's {len(phones)}"
        raise SourceError(path, None, problem, remedy)
    return positions


def convert_topologies(mdl: Mdl, mapped: PhoneMap, frames: Doubles) -> tuple[Topology, ...]:
    """Return a topology for each phone, averaging Kaldi's probabilities over its pdfs' frames."""
    moves = mdl.transitions
    owner = phone_of(np.array([mapped.labels[phone] for phone in moves.phone.tolist()]))
    weight = moves.probability * (frames[moves.pdf] + 1e-3)
    topologies, altered = [], 0
    for phone, name in enumerate(mapped.phones.names):
        if phone == ANY_SPEECH:
            chain = Topology.left_to_right(_GARBAGE_STATES)
            topologies.append(replace(chain, slots=(0,) * _GARBAGE_STATES))
            continue
        mine = owner == phone
        if len(shapes := {mdl.shapes[number] for number in set(moves.phone[mine])}) != 1:
            raise ValueError(f"the phone {name} does not have one topology")
        slots = tuple(state.slot for state in shapes.pop())
        table = np.zeros((len(slots) + 1,) * 2)
        table[0, 0] = 1
        np.add.at(table, (moves.state[mine] + 1, moves.onward[mine]), weight[mine])
        if table[:-1, -1].any() or table[-1, :-2].any():
            altered += 1
            table[:-1, -2] += table[:-1, -1]
            table[:-1, -1] = table[-1, :-2] = 0
        topologies.append(Topology(slots, table / table.sum(axis=1, keepdims=True)))
    if altered:
        _log.warning("%d phones could end early; here each ends through its last state.", altered)
    return tuple(topologies)


def read_tree(path: Path, mdl: Mdl, mapped: PhoneMap) -> Tree:
    """Return the tree, with one more pdf for the garbage phone; it must be the model's own."""
    slots = 1 + max(state.slot for shape in mdl.shapes.values() for state in shape)
    size = max(len(mapped.numbers), slots)
    values = dict.fromkeys((LEFT, CENTRE, RIGHT), np.resize(mapped.numbers, size))
    values[SLOT] = np.arange(size)
    nodes, questions = _read_nodes(path, values)
    nodes = np.vstack([nodes, [LEAF, mdl.gmm.num_pdfs, 0, 0]])

    asked = np.indices((len(mapped.numbers), slots))
    roots = np.zeros_like(asked[0])
    while (settled := np.isin(nodes[roots, 0], (CENTRE, SLOT))).any():
        key, question, yes, no = nodes[roots[settled]].T
        answers = questions[question, np.where(key == CENTRE, *asked[:, settled])]
        roots[settled] = np.where(answers, yes, no)
    roots[label_of(ANY_SPEECH, np.arange(len(Position)))] = len(nodes) - 1
    tree = Tree(roots, nodes, questions)

    moves = mdl.transitions
    known = set(zip(moves.phone.tolist(), moves.state.tolist(), moves.pdf.tolist(), strict=True))
    states = [(n, i, s.slot) for n, shape in mdl.shapes.items() for i, s in enumerate(shape)]
    pdfs = tree.lookup(np.array([[0, mapped.labels[n], 0, slot] for n, _, slot in states]))
    found = {(n, state, pdf) for (n, state, _), pdf in zip(states, pdfs.tolist(), strict=True)}
    leaves = nodes[:-1][nodes[:-1, 0] == LEAF, 1].max() + 1
    if leaves != mdl.gmm.num_pdfs or not found <= known:
        problem = f"this tree, of {leaves} pdfs, is not that of the model, of {mdl.gmm.num_pdfs}"
        raise SourceError(path, None, problem, "take tree and final.mdl from one folder")
    return tree


def _read_nodes(path: Path, values: dict[int, Indices]) -> tuple[Indices, Indices]:
    """Return `Tree.nodes` and `Tree.questions`. A table becomes a chain of questions."""
    nodes: list[list[int]] = []
    questions: dict[bytes, int] = {}

    def ask(column: int, members: Indices) -> None:
        answers = np.isin(values[column], members).tobytes()
        nodes.append([column, questions.setdefault(answers, len(questions)), len(nodes) + 1, 0])

    with kaldi_file(path, "tree") as tokens:
        tokens.token("ContextDependency")
        width, centre = tokens.integer(), tokens.integer()
        if not (0 <= centre <= 1 and 1 <= width - centre <= 2):
            problem = f"its context is {width} phones wide, and one each side is the limit"
            raise SourceError(path, None, problem, "import a monophone, biphone or triphone model")
        columns = {centre - 1: LEFT, centre: CENTRE, centre + 1: RIGHT} | {-1: SLOT}
        tokens.token("ToPdf")
        # What is still to come, last first: a subtree, a closing token, or the "no" side of a
        # node, which for a table is (node, next entry, entries).
        pending: list[str | tuple[int, int, int]] = ["EndContextDependency", ""]
        while pending:
            if isinstance(due := pending.pop(), tuple):
                parent, entry, entries = due
                nodes[parent][3] = len(nodes)
                if entry < entries:
                    pending += [(len(nodes), entry + 1, entries), ""]
                    ask(nodes[parent][0], np.array([entry]))
                elif entries:
                    nodes.append([LEAF, 0, 0, 0])
            elif due:
                tokens.token(due)
            elif (kind := tokens.token("CE", "SE", "TE", "NULL")) in ("CE", "NULL"):
                nodes.append([LEAF, max(tokens.integer(), 0) if kind == "CE" else 0, 0, 0])
            elif (column := columns.get(tokens.integer())) is None:
                raise ValueError("it asks about a phone outside its context")
            elif kind == "SE":
                pending += ["}", "", (len(nodes), 0, 0), "", "{"]
                ask(column, tokens.integers())
            else:
                pending += [")", (len(nodes), 1, tokens.integer()), "", "("]
                ask(column, np.array([0]))
            if len(questions) > 20_000 or len(nodes) > 2_000_000:
                raise ValueError("it has more than 20,000 questions or 2 million nodes")
    table = np.frombuffer(b"".join(questions), bool).reshape(-1, len(values[SLOT]))
    return np.array(nodes), table
