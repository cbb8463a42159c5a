"""Cutting aligned recordings into a corpus."""

from wfst_asr.corpus.cut import cut_corpus

__all__ = ["cut_corpus"]
