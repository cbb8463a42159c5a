"""On PYTHONPATH, this gives every Python what Windows has: no pynini, fork or `resource`."""

import os
import sys

import psutil  # noqa: F401 (on Linux it needs `resource` itself)

sys.modules.update(dict.fromkeys(["pynini", "pywrapfst", "resource"]))
del os.fork
