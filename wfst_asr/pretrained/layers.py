"""The transformer's parts, in numpy. Activations are (T, width) float32."""

from collections.abc import Mapping

import numpy as np

from wfst_asr.core.arrays import Floats

HEAD_WIDTH = 64
"""Every size of Whisper has attention heads of this width."""

# The normal distribution function is the logistic of an odd quintic, to within 1e-4.
_QUINTIC = np.float32(-1.5950158), np.float32(-0.07401129), np.float32(0.00070303)
_LARGEST_SQUARE = np.float32(36)  # beyond this the quintic would turn back
_CACHED_ROWS = 32  # so that the passes of `gelu` stay in the processor's cache
_NEGLIGIBLE = np.float32(-40)  # smaller exponentials would end as denormals, which are slow


class Weights:
    """The arrays of a checkpoint whose names begin with a prefix."""

    def __init__(self, arrays: Mapping[str, Floats], prefix: str = "") -> None:
        self._arrays, self._prefix = arrays, prefix

    def __getitem__(self, name: str) -> Floats:
        return self._arrays[self._prefix + name]

    def within(self, name: str) -> "Weights":
        return Weights(self._arrays, f"{self._prefix}{name}.")

    def linear(self, name: str, x: Floats, *, bias: bool = True) -> Floats:
        y = x @ self[f"{name}.weight"].T
        if bias:
            y += self[f"{name}.bias"]
        return y

    def norm(self, name: str, x: Floats) -> Floats:
        y = standardised(x)
        y *= self[f"{name}.weight"]
        y += self[f"{name}.bias"]
        return y

    def feed_forward(self, x: Floats) -> Floats:
        return self.linear("fc2", gelu(self.linear("fc1", self.norm("final_layer_norm", x))))

    def queries(self, name: str, x: Floats) -> Floats:
        """Return (heads, T, HEAD_WIDTH) scaled queries."""
        return by_head(self.linear(f"{name}.q_proj", x)) * np.float32(HEAD_WIDTH**-0.5)

    def keys_and_values(self, name: str, x: Floats) -> tuple[Floats, Floats]:
        """Return both as (heads, T, HEAD_WIDTH)."""
        keys = self.linear(f"{name}.k_proj", x, bias=False)
        return by_head(keys), by_head(self.linear(f"{name}.v_proj", x))


def standardised(x: Floats) -> Floats:
    """Layer normalisation without a gain or a bias."""
    share = np.float32(1 / x.shape[1])
    y = x - (np.einsum("ij->i", x) * share)[:, None]
    y *= ((np.einsum("ij,ij->i", y, y) * share + np.float32(1e-5)) ** np.float32(-0.5))[:, None]
    return y


def gelu(x: Floats) -> Floats:
    """Apply the Gaussian error linear unit in place."""
    for begin in range(0, len(x), _CACHED_ROWS):
        rows = x[begin : begin + _CACHED_ROWS]
        np.maximum(rows, np.float32(-6), out=rows)
        square = np.square(rows)
        np.minimum(square, _LARGEST_SQUARE, out=square)
        odds = square * _QUINTIC[2]
        odds += _QUINTIC[1]
        odds *= square
        odds += _QUINTIC[0]
        odds *= rows
        np.exp(odds, out=odds)
        odds += np.float32(1)
        rows /= odds
    return x


def by_head(x: Floats) -> Floats:
    return x.reshape(len(x), x.shape[1] // HEAD_WIDTH, HEAD_WIDTH).transpose(1, 0, 2)


def attend(queries: Floats, keys: Floats, values: Floats, bias: Floats | None = None) -> Floats:
    """Return the (T, width) result of attention. `bias` is added to each head's (T, S) logits."""
    logits = queries @ keys.transpose(0, 2, 1)
    if bias is not None:
        logits += bias
    logits -= logits.max(axis=2, keepdims=True)
    np.exp(np.maximum(logits, _NEGLIGIBLE, out=logits), out=logits)
    mixed = logits @ values
    mixed /= np.einsum("hts->ht", logits)[..., None]
    return mixed.transpose(1, 0, 2).reshape(queries.shape[1], -1)
