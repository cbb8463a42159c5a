import shutil
import subprocess

import numpy as np
import pytest


@pytest.fixture
def sctk():
    """Run one of NIST's scoring programs and return what it prints."""
    if not shutil.which("sctk"):
        pytest.skip("needs Debian's sctk")
    return lambda *args: subprocess.check_output(["sctk", *map(str, args)], text=True)


@pytest.fixture
def sentences():
    """Return seeded true sentences, and then copies of them with errors at the given rates."""

    def make(count, *rates, length=20):
        rng = np.random.default_rng(0)

        def word():
            return f"w{int(3000 ** rng.random())}"

        def garbled(words, rate):
            for said in words:
                draw = rng.random() / rate
                yield from [word()] if draw < 0.7 else [] if draw < 0.85 else [said]
                yield from [word()] * (0.85 <= draw < 1)

        truth = {f"s-{i:04}": [word() for _ in range(length)] for i in range(count)}
        copies = [{name: garbled(words, rate) for name, words in truth.items()} for rate in rates]
        return [{name: " ".join(words) for name, words in c.items()} for c in (truth, *copies)]

    return make
