"""A tiny Kaldi folder in text form: silence, and the phones A and B with one state each."""

import numpy as np
import pytest

NAMES = ["SIL"] + [phone + suffix for phone in "AB" for suffix in ("_B", "_E", "_I", "_S")]
PLACES = ["nonword"] + ["begin", "end", "internal", "singleton"] * 2
TRIPLES = [(1, 0, 0)] + [(n, 0, 1) for n in range(2, 6)]
TRIPLES += [(n, 0, pdf) for n in range(6, 10) for pdf in (2, 3)]
# B has one pdf after A_B and another elsewhere.
TREE = """ContextDependency 3 1 ToPdf SE 1 [ 6 7 8 9 ]
{ SE 0 [ 2 ] { CE 2 CE 3 } TE 1 6 ( NULL CE 0 CE 1 CE 1 CE 1 TE -1 1 ( CE 1 ) ) }
EndContextDependency
"""


def text_mdl(dimension=39, shift=0):
    def mixture(pdf):
        return (
            f"<DiagGMM> <GCONSTS> [ 0 ]\n<WEIGHTS> [ 1 ]\n"
            f"<MEANS_INVVARS> [\n{f' {(pdf + shift) / 4}' * dimension} ]\n"
            f"<INV_VARS> [\n{' 0.25' * dimension} ]\n</DiagGMM>\n"
        )

    triples = "".join(f"{phone} {state} {pdf}\n" for phone, state, pdf in TRIPLES)
    return (
        "<TransitionModel>\n<Topology>\n<TopologyEntry>\n"
        "<ForPhones>\n1 2 3 4 5 6 7 8 9\n</ForPhones>\n"
        "<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State>\n"
        "<State> 1 </State>\n</TopologyEntry>\n</Topology>\n"
        f"<Triples> {len(TRIPLES)}\n{triples}</Triples>\n"
        f"<LogProbs>\n[ 0{f' {np.log(0.8)} {np.log(0.2)}' * len(TRIPLES)} ]\n</LogProbs>\n"
        f"</TransitionModel>\n<DIMENSION> {dimension} <NUMPDFS> 4 "
        + "".join(map(mixture, range(4)))
    )


@pytest.fixture(scope="session")
def tiny_kaldi(tmp_path_factory):
    """Return a function that writes the folder, with some files changed or (None) left out."""

    def write(dimension=39, adapted=False, **changes):
        files = {
            "final.mdl": text_mdl(dimension),
            "final.alimdl": text_mdl(dimension, 1) if adapted else None,
            "tree": TREE,
            "phones.txt": "".join(
                f"{name} {n}\n" for n, name in enumerate(["<eps>", *NAMES, "#0"])
            ),
            "word_boundary.int": "".join(f"{n} {place}\n" for n, place in enumerate(PLACES, 1)),
            "mfcc.conf": "--use-energy=false  # as in most recipes\n",
        }
        folder = tmp_path_factory.mktemp("kaldi")
        for name, content in (files | changes).items():
            if content is not None:
                content = content(files[name]) if callable(content) else content
                (folder / name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
        return folder

    return write
