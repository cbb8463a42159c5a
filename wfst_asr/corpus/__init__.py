"""Lists of utterances, transcripts and segmentations, and their readers."""
