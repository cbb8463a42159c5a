"""An n-gram model as G, a back-off acceptor."""

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.lm.ngram import BEGIN, END, ROOT, NGram


def to_machine(ngram: NGram, *, backoff_label: int = 0) -> ArrayFst:
    """Return an acceptor in which label i is `ngram.words[i]`, with arcs grouped by kind.

    State 0 is the empty history. Back-off arcs carry `backoff_label` on both tapes, and with a
    label of their own the acceptor is deterministic. <s> is the start state and </s> a final
    cost. A history that nothing extends has no state: its back-off cost is added to the arcs that
    would enter it. Costs can be negative.
    """
    possible = np.isfinite(ngram.cost)
    possible[[ROOT, BEGIN]] = False
    is_state = np.zeros(len(possible), bool)
    is_state[ngram.parent[possible]] = True
    is_state[[ROOT, BEGIN]] = True
    state = np.cumsum(is_state, dtype=np.int32) - 1
    toll = np.zeros(len(possible), np.float32)
    for level in ngram.levels:
        skipped = level.start + np.flatnonzero(~is_state[level])
        shorter = ngram.suffix[skipped]
        state[skipped], toll[skipped] = state[shorter], ngram.backoff[skipped] + toll[shorter]

    final = np.full(int(is_state.sum()), np.inf, np.float32)
    ends = possible & (ngram.word == END)
    final[state[ngram.parent[ends]]] = ngram.cost[ends]

    said = np.flatnonzero(possible & ~ends)
    histories = np.flatnonzero(is_state)[1:]
    reached = np.concatenate([said, ngram.suffix[histories]])
    cost = np.concatenate([ngram.cost[said], ngram.backoff[histories]]) + toll[reached]
    source = state[np.concatenate([ngram.parent[said], histories])]
    label = np.concatenate([ngram.word[said], np.full(len(histories), backoff_label, np.int32)])
    kept = np.isfinite(cost)
    label = label[kept]
    target = state[reached[kept]]
    return ArrayFst(int(state[BEGIN]), final, source[kept], target, label, label, cost[kept])
