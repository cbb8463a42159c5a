"""The bridge to OpenFst: bulk conversion, checked and bounded operations, and pictures."""
