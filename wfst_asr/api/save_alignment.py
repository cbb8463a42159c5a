"""Writing alignments."""

from wfst_asr.corpus.alignment import by_recording
from wfst_asr.evaluate.alignments import save_alignment, write_alignment

__all__ = ["by_recording", "save_alignment", "write_alignment"]
