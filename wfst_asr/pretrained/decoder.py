"""Whisper's decoder: the logits of the next token, given an encoding and the tokens so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wfst_asr.core.arrays import Floats, offsets_of
from wfst_asr.pretrained.encoder import MAX_ROWS
from wfst_asr.pretrained.layers import Weights, attend

MAX_TOKENS = 448
_PADDING_STRIDE = 16  # one row of padding stands for this many, which are much alike
_FIRST_PADDING = 4  # the rows before this one hold the clip that was padded
PADDING_ROWS = slice(_PADDING_STRIDE // 2, MAX_ROWS, _PADDING_STRIDE)

KeysAndValues = list[tuple[Floats, Floats]]
"""Both as (heads, positions, head width), for each layer."""


@dataclass(frozen=True, eq=False)
class Context:
    """What the next token attends to.

    Attributes:
        audio, bias: Of the encoding's S rows; and (S,) the log of how many each stands for.
        text: Of the tokens so far; empty before the first.
    """

    audio: KeysAndValues
    bias: Floats
    text: KeysAndValues

    @property
    def length(self) -> int:
        return self.text[0][0].shape[1] if self.text else 0

    def averaged(self, rows: int) -> "Context":
        """Return a context, before any token, whose audio is the mean of the first `rows`."""
        audio = [(0 * k[:, :1], v[:, :rows].mean(axis=1, keepdims=True)) for k, v in self.audio]
        return Context(audio, self.bias[:1], [])


class TextDecoder:
    """It does not change, so threads may share it.

    Attributes:
        embeddings: (vocabulary, width); a hidden state's products with these are its logits.
    """

    def __init__(self, weights: Weights, num_layers: int, padding: Floats) -> None:
        """`padding` is the encoder's output at PADDING_ROWS for a short clip padded to 30 s."""
        self._weights, self._padding_rows = weights, padding
        self._layers = [weights.within(f"layers.{index}") for index in range(num_layers)]
        self.embeddings = weights["embed_tokens.weight"]

    def attending_to(self, output: Floats) -> Context:
        """Return the context of an encoder's output, before any token.

        The decoder knows that speech has ended only by the padding after it, and without any it
        repeats itself. So the rows that 30 s of padding would have had follow the real ones.
        """
        rows = len(output)
        first = max(-(-rows // _PADDING_STRIDE), _FIRST_PADDING)
        audio = [
            (np.hstack([keys, more_keys[:, first:]]), np.hstack([values, more_values[:, first:]]))
            for (keys, values), (more_keys, more_values) in zip(
                self._cross(output), self._padding, strict=True
            )
        ]
        bias = np.zeros(audio[0][0].shape[1], np.float32)
        bias[rows:] = np.log(_PADDING_STRIDE)
        return Context(audio, bias, [])

    @cached_property
    def _padding(self) -> KeysAndValues:
        return self._cross(self._padding_rows)

    def _cross(self, output: Floats) -> KeysAndValues:
        return [layer.keys_and_values("encoder_attn", output) for layer in self._layers]

    def read(
        self, contexts: Sequence[Context], tokens: Sequence[Sequence[int]]
    ) -> tuple[list[Floats], list[Context]]:
        """Give each context its next tokens, all in one pass over the weights.

        Returns the hidden state after each token, and the contexts that now hold them.
        """
        bounds = offsets_of([len(each) for each in tokens]).tolist()
        spans = list(map(slice, bounds, bounds[1:]))
        places = [c.length + np.arange(len(t)) for c, t in zip(contexts, tokens, strict=True)]
        x = self.embeddings[np.concatenate(tokens)]
        x += self._weights["embed_positions.weight"][np.concatenate(places)]
        masks = [np.where(np.arange(p[-1] + 1) > p[:, None], np.float32(-1e9), 0) for p in places]
        texts: list[KeysAndValues] = [[] for _ in contexts]
        for index, layer in enumerate(self._layers):
            normal = layer.norm("self_attn_layer_norm", x)
            queries = layer.queries("self_attn", normal)
            fresh, mixed = layer.keys_and_values("self_attn", normal), np.empty_like(x)
            for context, span, mask, text in zip(contexts, spans, masks, texts, strict=True):
                keys, values = (part[:, span] for part in fresh)
                if context.text:
                    keys, values = map(
                        np.hstack, zip(context.text[index], (keys, values), strict=True)
                    )
                text.append((keys, values))
                mixed[span] = attend(queries[:, span], keys, values, mask)
            x += layer.linear("self_attn.out_proj", mixed)
            queries = layer.queries("encoder_attn", layer.norm("encoder_attn_layer_norm", x))
            for context, span in zip(contexts, spans, strict=True):
                mixed[span] = attend(queries[:, span], *context.audio[index], context.bias)
            x += layer.linear("encoder_attn.out_proj", mixed)
            x += layer.feed_forward(x)
        hidden = self._weights.norm("layer_norm", x)
        grown = [Context(c.audio, c.bias, text) for c, text in zip(contexts, texts, strict=True)]
        return [hidden[span] for span in spans], grown
