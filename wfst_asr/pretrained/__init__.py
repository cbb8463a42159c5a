"""Pretrained networks: Whisper's encoder and decoder in numpy, our head on the encoder, and CTC."""
