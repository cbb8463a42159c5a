"""Pictures of small transducers, through Graphviz."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.files import PathArg, write_whole

MAX_ARCS = 2000
_LAYOUT_SECONDS = 60
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " "})


def to_dot(machine: ArrayFst, inputs: Mapping[int, str], outputs: Mapping[int, str]) -> str:
    """Return Graphviz source with arcs marked input:output/cost."""
    if max(machine.num_arcs, machine.num_states) > MAX_ARCS:
        raise AsrError(
            f"{machine.num_states} states and {machine.num_arcs} arcs are too many to draw",
            f"draw an earlier stage or a smaller grammar; the limit is {MAX_ARCS} of each",
        )
    lines = ["digraph FST {", "rankdir=LR;", "node [shape=circle];"]
    for state, final in enumerate(machine.final.tolist()):
        look = f', shape=doublecircle, label="{state}{_cost(final)}"' if final < np.inf else ""
        lines.append(f"{state} [penwidth={3 if state == machine.start else 1}{look}];")
    columns = machine.source, machine.target, machine.ilabel, machine.olabel, machine.cost
    for source, target, ilabel, olabel, cost in zip(*(c.tolist() for c in columns), strict=True):
        read, written = _name(ilabel, inputs), _name(olabel, outputs)
        labels = read if read == written else f"{read}:{written}"
        lines.append(f'{source} -> {target} [label="{labels}{_cost(cost)}"];')
    return "\n".join([*lines, "}", ""])


def _name(label: int, symbols: Mapping[int, str]) -> str:
    return symbols.get(label, str(label)).translate(_ESCAPES) if label else "ε"


def _cost(cost: float) -> str:
    return f"/{cost:.3g}" if abs(cost) >= 5e-4 else ""


def draw(
    machine: ArrayFst, path: PathArg, inputs: Mapping[int, str], outputs: Mapping[int, str]
) -> None:
    """Write a picture. A .dot or .gv file needs nothing; .svg, .png and .pdf need Graphviz."""
    kind = Path(path).suffix.lower()[1:]
    if kind not in ("dot", "gv", "svg", "png", "pdf"):
        raise AsrError(f"cannot draw to {path}", "end the name in .svg, .png, .pdf or .dot")
    source = to_dot(machine, inputs, outputs).encode()
    write_whole(path, source if kind in ("dot", "gv") else _render(source, kind))


def _render(source: bytes, kind: str) -> bytes:
    if (dot := shutil.which("dot")) is None:
        raise AsrError(f"drawing a .{kind} file needs Graphviz", "install it, or ask for .dot")
    try:
        return subprocess.run(
            [dot, f"-T{kind}"],
            input=source,
            capture_output=True,
            check=True,
            timeout=_LAYOUT_SECONDS,
        ).stdout
    except subprocess.SubprocessError as error:
        raise AsrError(f"Graphviz failed: {error}", "draw a smaller graph, or .dot") from None
