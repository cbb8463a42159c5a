"""The token-passing kernel and its housekeeping. `Search` is the only caller.

A token is the best partial path into one state. Token costs are relative to the best token of
the frame before, whose true cost is in `Cursor.offset`, so float32 serves for any length.
Each frame runs in short passes, so that the inner loops have few unpredictable branches and the
memory that a pass needs was prefetched by the one before.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from wfst_asr.core.arrays import Bools, Floats, Ints
from wfst_asr.core.jit import kernel

Rows = NDArray[Any]

# `arc` is the arc just taken and not yet written to the history, or -1.
TOKEN = np.dtype([("state", "i4"), ("cost", "f4"), ("back", "i4"), ("arc", "i4")], align=True)
OFFER = np.dtype([("state", "i4"), ("cost", "f4"), ("token", "i4"), ("arc", "i4")], align=True)
# `before` is the cost of the path up to, and not including, the arc.
STEP = np.dtype([("before", "f8"), ("back", "i4"), ("arc", "i4"), ("frame", "i4")], align=True)
# A negative `arc` is ~state, for a self-loop. `slack` is the cost above the best way to `target`.
LINK = np.dtype(
    [("source", "i4"), ("target", "i4"), ("arc", "i4"), ("slack", "f4"), ("loglike", "f4")],
    align=True,
)
CURSOR = np.dtype(
    [
        ("offset", "f8"),
        *((name, "f4") for name in ("scale", "beam", "lattice_beam", "width")),
        *((name, "i8") for name in ("max_active", "start", "frame", "best", "stamp")),
        *((name, "i8") for name in ("tokens", "steps", "links", "nodes")),
    ],
    align=True,
)
DONE, OUT_OF_TOKENS, OUT_OF_STEPS, OUT_OF_LINKS, OUT_OF_STAMPS = range(5)
BINS = 256
_NO_COLUMN = 0xFFFF  # as in graph.py; the disk cache would miss a change made there
_LAST_STAMP = 2**31 - 1
_AHEAD = 8  # tokens by which prefetching leads


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        i32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, i32, i32, i32])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, i32(0), i32(3), i32(1)])  # read, keep close, data

    return types.void(array, types.intp), emit


@kernel
def advance(
    states: Rows,
    arcs: Rows,
    scores: Floats,
    rows: Ints,
    cursor: Rows,
    slots: Ints,
    tokens: Rows,
    fresh: Rows,
    offers: Rows,
    stack: Ints,
    token_nodes: Ints,
    histogram: Ints,
    steps: Rows,
    links: Rows,
) -> int:
    """Consume `scores[row]` for each of `rows`; stop at a frame boundary if a buffer is full.

    Unsigned indices spare numba's test for negative ones. `slots[state] - stamp` is the state's
    place in `fresh` if it is not negative, so `slots` is never cleared.
    """
    u, f32 = np.uint64, np.float32
    at = cursor[0]
    scale, room, keep_links = at.scale, len(fresh) - 1, len(links) > 0
    done = 0
    while at.start >= 0 or done < len(rows):
        if at.stamp > _LAST_STAMP - 2 * len(fresh):
            return OUT_OF_STAMPS
        stamp, live = at.stamp, at.tokens
        opening = at.start >= 0  # before the first frame there are only epsilon arcs to follow
        row = scores[0 if opening else rows[done]]
        frame_after = at.frame + (0 if opening else 1)
        width, cutoff, count, offered = at.width, f32(np.inf), 0, 0

        if opening:
            first = fresh[0]
            first.state, first.cost, first.back, first.arc = at.start, 0.0, -1, -1
            slots[at.start], count = stamp, 1
        elif live:  # the best token's successors give a first cut-off
            token = tokens[at.best]
            state = states[u(token.state)]
            for a in range(state.first + state.epsilons, states[u(token.state) + u(1)].first):
                cost = token.cost + arcs[u(a)].cost - scale * row[arcs[u(a)].column]
                cutoff = min(cutoff, cost + width)

        # Offer every arc's successor, and keep an offer by moving past it.
        for i in range(live):
            token = tokens[u(i)]
            state = states[u(token.state)]
            end = states[u(token.state) + u(1)].first
            if offered + end - state.first + live > room:
                return OUT_OF_TOKENS
            _prefetch(arcs, states[u(tokens[u(min(i + _AHEAD, live - 1))].state)].first)
            for a in range(state.first + state.epsilons, end):
                arc, offer = arcs[u(a)], offers[u(offered)]
                cost = token.cost + arc.cost - scale * row[arc.column]
                offer.state, offer.cost, offer.token, offer.arc = arc.target, cost, i, a
                offered += cost < cutoff
                cutoff = min(cutoff, cost + width)

        # Self-loops lead to distinct states, so they need no look-up.
        at.stamp += len(fresh)
        looped = 0
        for i in range(live):
            token = tokens[u(i)]
            state = states[u(token.state)]
            if state.loop_column != _NO_COLUMN:
                cost = token.cost + state.loop_cost - scale * row[state.loop_column]
                new = fresh[u(count)]
                new.state, new.cost, new.back, new.arc = token.state, cost, token.back, -1
                kept = cost < cutoff
                slots[u(token.state)] = (stamp + count) * kept
                stack[u(count)] = i
                count += kept
                cutoff = min(cutoff, cost + width)
        if keep_links:
            looped = count if not opening else 0
            for j in range(looped):
                offer = offers[u(offered + j)]
                offer.state, offer.cost = fresh[u(j)].state, fresh[u(j)].cost
                offer.token, offer.arc = stack[u(j)], ~fresh[u(j)].state

        for k in range(offered):
            coming = offers[u(min(k + 2 * _AHEAD, offered - 1))].state
            _prefetch(slots, coming)
            _prefetch(states, coming)
            offer = offers[u(k)]
            if offer.cost < cutoff:
                place = slots[u(offer.state)] - stamp
                if place < 0:
                    place = count
                    slots[u(offer.state)] = stamp + count
                    count += 1
                elif offer.cost >= fresh[u(place)].cost:
                    continue
                new = fresh[u(place)]
                new.state, new.cost = offer.state, offer.cost
                new.back, new.arc = tokens[u(offer.token)].back, offer.arc

        # Follow epsilon arcs until no token improves.
        written, depth = at.steps, 0
        for j in range(count):
            stack[u(depth)] = j
            depth += states[u(fresh[u(j)].state)].epsilons > 0
        silent = depth > 0
        while depth > 0:
            depth -= 1
            token = fresh[u(stack[u(depth)])]
            state = states[u(token.state)]
            if max(count, depth) + state.epsilons > room:
                return OUT_OF_TOKENS
            for a in range(state.first, state.first + state.epsilons):
                arc = arcs[u(a)]
                cost = token.cost + arc.cost
                if cost >= cutoff:
                    continue
                place = slots[u(arc.target)] - stamp
                if place < 0:
                    place = count
                    slots[u(arc.target)] = stamp + count
                    count += 1
                elif cost >= fresh[u(place)].cost:
                    continue
                if token.arc >= 0:
                    if written == len(steps):
                        return OUT_OF_STEPS
                    _record(steps[written], token, arcs[token.arc], row, at, frame_after)
                    token.back, token.arc = written, -1
                    written += 1
                new = fresh[u(place)]
                new.state, new.cost, new.back, new.arc = arc.target, cost, token.back, a
                stack[u(depth)] = place
                depth += states[u(arc.target)].epsilons > 0
        if written + count > len(steps):
            return OUT_OF_STEPS

        best = f32(np.inf)
        for j in range(count):
            best = min(best, fresh[u(j)].cost)
        limit = at.beam
        if count > at.max_active:
            histogram[:] = 0
            per_bin = min(limit, width + f32(1)) / f32(BINS)
            for j in range(count):
                histogram[u(min((fresh[u(j)].cost - best) / per_bin, f32(BINS)))] += 1
            below = 0
            for b in range(BINS):
                below += histogram[b]
                if below > at.max_active:
                    limit = per_bin * f32(max(b, 1))
                    break

        if keep_links:
            linked = at.links
            if linked + offered + looped > len(links):
                return OUT_OF_LINKS
            for k in range(offered + looped):
                offer = offers[u(k)]
                place = slots[u(offer.state)] - stamp
                if place >= 0:
                    link = links[u(linked)]
                    link.source, link.target = token_nodes[u(offer.token)], at.nodes + place
                    link.arc, link.slack = offer.arc, offer.cost - fresh[u(place)].cost
                    if offer.arc >= 0:
                        link.loglike = row[arcs[u(offer.arc)].column]
                    else:
                        link.loglike = row[states[u(offer.state)].loop_column]
                    linked += link.slack <= at.lattice_beam
            for j in range(count if silent else 0):
                state = states[u(fresh[u(j)].state)]
                for a in range(state.first, state.first + state.epsilons):
                    place = slots[u(arcs[u(a)].target)] - stamp
                    if place >= 0:
                        if linked == len(links):
                            return OUT_OF_LINKS
                        link = links[u(linked)]
                        link.source, link.target, link.arc = at.nodes + j, at.nodes + place, a
                        link.slack = fresh[u(j)].cost + arcs[u(a)].cost - fresh[u(place)].cost
                        link.loglike = np.inf  # marks a link within one frame
                        linked += link.slack <= at.lattice_beam
            at.links = linked

        # The frame is complete: keep the survivors, and write down the arcs that they took.
        live, depth = 0, 0
        for j in range(count):
            new, token = fresh[u(j)], tokens[u(live)]
            token.state, token.cost, token.back = new.state, new.cost - best, new.back
            token_nodes[u(live)] = at.nodes + j
            if new.cost == best:
                at.best = live
            kept = opening | (new.cost - best <= limit)
            stack[u(depth)], offers[u(depth)].token = j, live
            depth += kept & (new.arc >= 0)
            live += kept
        for k in range(depth):
            new = fresh[u(stack[u(k)])]
            _record(steps[u(written + k)], new, arcs[u(new.arc)], row, at, frame_after)
            tokens[u(offers[u(k)].token)].back = written + k
        at.tokens, at.steps, at.frame, at.start = live, written + depth, frame_after, -1
        at.nodes += count if keep_links else 0
        at.offset += best if count else 0.0
        at.width = min(at.beam, limit + f32(0.5))
        done += not opening
    return DONE


@kernel
def _record(step: Any, token: Any, arc: Any, row: Floats, at: Any, frame_after: int) -> None:
    step.back, step.arc, step.frame = token.back, token.arc, frame_after
    step.before = at.offset + token.cost - arc.cost
    if arc.column != _NO_COLUMN:
        step.frame -= 1
        step.before += at.scale * row[arc.column]


@kernel
def number_live_steps(steps: Rows, numbers: Ints) -> int:
    """Move the steps with a nonzero number, and their ancestors, to the front; renumber them."""
    for i in range(len(numbers) - 1, -1, -1):
        if numbers[i] and steps[i].back >= 0:
            numbers[steps[i].back] = 1
    kept = 0
    for i in range(len(numbers)):
        if numbers[i]:
            old, new = steps[i], steps[kept]
            new.before, new.arc, new.frame = old.before, old.arc, old.frame
            new.back = numbers[old.back] if old.back >= 0 else -1
            numbers[i] = kept
            kept += 1
    return kept


@kernel
def trace(steps: Rows, last: int, visited: Ints) -> int:
    """List the steps of one path, latest first; return how many there are."""
    count = 0
    while last >= 0:
        visited[count] = last
        last = steps[last].back
        count += 1
    return count


@kernel
def spread_slack(links: Rows, slack: Floats, beam: float, keep: Bools) -> None:
    """Carry each node's cost above the best path back along links; flag links within the beam."""
    end = len(links)
    while end > 0:
        begin = end - 1
        while links[begin].loglike == np.inf and begin > 0 and links[begin - 1].loglike == np.inf:
            begin -= 1
        changed = True
        while changed:  # links within one frame come in no particular order
            changed = False
            for i in range(end - 1, begin - 1, -1):
                link = links[np.uint64(i)]
                through = slack[np.uint64(link.target)] + link.slack
                keep[np.uint64(i)] = through <= beam
                if through <= beam and through < slack[np.uint64(link.source)]:
                    slack[np.uint64(link.source)] = through
                    changed = end - begin > 1
        end = begin


@kernel
def flag_upcoming(
    states: Rows,
    arcs: Rows,
    frames: int,
    stamp: int,
    slots: Ints,
    queue: Ints,
    live: int,
    needed: Bools,
) -> bool:
    """Flag the columns within `frames` arcs of the states `queue[:live]`; False if too many."""
    for i in range(live):
        slots[queue[i]] = stamp
    head, tail = 0, live
    for _ in range(frames + 1):
        level_end = tail
        while head < level_end:
            state = states[queue[head]]
            needed[min(state.loop_column, len(needed) - 1)] = True
            for a in range(state.first, states[queue[head] + 1].first):
                arc = arcs[a]
                needed[min(arc.column, len(needed) - 1)] = True
                if slots[arc.target] != stamp:
                    if tail == len(queue):
                        return False
                    slots[arc.target] = stamp
                    queue[tail] = arc.target
                    tail += 1
            head += 1
    return True
