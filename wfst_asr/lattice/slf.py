"""HTK's Standard Lattice Format."""

import re

from wfst_asr.lattice.words import WordLattice


def to_slf(lattice: WordLattice, name: str) -> str:
    """Return a lattice with times on its nodes, and words and natural logs on its arcs.

    `a` is the acoustic log-likelihood and `l` the negated graph cost, so a path's score is
    `a + lmscale * l`. A pause is !NULL.
    """
    words = ["!NULL", *map(_escaped, lattice.words[1:])]
    lines = ["VERSION=1.0", f"UTTERANCE={_escaped(name)}"]
    lines += [f"lmscale={1 / lattice.acoustic_scale:.6g}", "wdpenalty=0"]
    lines += [f"N={len(lattice.seconds)} L={len(lattice.source)}"]
    lines += [f"I={node} t={time:.3f}" for node, time in enumerate(lattice.seconds.tolist())]
    columns = lattice.source, lattice.target, lattice.label, lattice.loglike, -lattice.graph_cost
    for arc, (source, target, label, a, graph) in enumerate(zip(*columns, strict=True)):
        lines.append(f"J={arc} S={source} E={target} W={words[label]} a={a:.4f} l={graph:.4f}")
    return "\n".join([*lines, ""])


def _escaped(text: str) -> str:
    """HTK reads a backslash, or a quote at the start, as syntax, and stops at white space."""
    text = re.sub(r"""\\|^['"]""", r"\\\g<0>", text)
    return re.sub(r"[\s\0-\x1f]", lambda gap: "".join(f"\\{b:03o}" for b in gap[0].encode()), text)
