"""The bridge to pynini: bulk conversion, checked and bounded operations, and pictures."""
