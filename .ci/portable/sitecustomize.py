"""On PYTHONPATH, this imitates a plain install on Windows: no pynini, fork, `resource` or scipy."""

import os
import sys

import psutil  # noqa: F401 (on Linux it needs `resource` itself)

sys.modules.update(dict.fromkeys(["pynini", "pywrapfst", "resource", "scipy"]))
del os.fork
