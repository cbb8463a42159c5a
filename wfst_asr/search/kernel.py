"""The token-passing kernel and its housekeeping. `Search` is the only caller.

A token is the best partial path into one state. Token costs are relative to the best token of
the frame before, whose true cost is in `Cursor.offset`, so float32 serves for any length.

Each frame runs in flat passes that have no unpredictable branch: a row is always written, and is
kept by moving past it. The memory that a pass needs was prefetched by the one before.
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

# `back` is the path's latest step, and `node` is the token's node in the lattice.
TOKEN = np.dtype([("state", "i4"), ("cost", "f4"), ("back", "i4"), ("node", "i4")], align=True)
# A way from a token into a state. A negative `arc` is ~state, for a self-loop.
OFFER = np.dtype([("state", "i4"), ("cost", "f4"), ("token", "i4"), ("arc", "i4")], align=True)
# The cheapest offer that a state has had in this frame.
WINNER = np.dtype([("cost", "f4"), ("offer", "i4")], align=True)
# A token's arcs that are still to be tried.
PENDING = np.dtype([("token", "i4"), ("cost", "f4"), ("arc", "i4"), ("end", "i4")], align=True)
# `before` is the cost of the path up to, and not including, the arc.
STEP = np.dtype([("before", "f8"), ("back", "i4"), ("arc", "i4"), ("frame", "i4")], align=True)
# `slack` is the cost above the best way to `target`. `cost` is inf on a link within one frame.
LINK = np.dtype(
    [("source", "i4"), ("target", "i4"), ("arc", "i4"), ("slack", "f4"), ("cost", "f4")],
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
_NO_LOOP = np.array([np.inf, 0], np.float32)  # added to a loop's cost, by whether there is one
_AHEAD = 32  # entries by which prefetching leads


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


@intrinsic
def _least(_: Any, first: Any, second: Any) -> Any:
    """One instruction, where `min` also tests for NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return types.float32(types.float32, types.float32), emit


@kernel
def advance(
    states: Rows,
    arcs: Rows,
    scores: Floats,
    peaks: Floats,
    rows: Ints,
    cursor: Rows,
    slots: Ints,
    tokens: Rows,
    survivors: Rows,
    offers: Rows,
    winners: Rows,
    pending: Rows,
    places: Ints,
    histogram: Ints,
    steps: Rows,
    links: Rows,
) -> int:
    """Consume `scores[row]` for each of `rows`; stop at a frame boundary if a buffer is full.

    No score in a row exceeds its entry in `peaks`. Unsigned indices spare numba's test for
    negative ones. `slots[state] - stamp` is the state's place in `winners` if it is not negative,
    so `slots` is never cleared. `places` holds that place for each offer.
    """
    u, f32 = np.uint64, np.float32
    at = cursor[0]
    scale, room, keep_links = at.scale, len(offers) - 1, len(links) > 0
    done, last_column = 0, u(scores.shape[1] - 1)
    while at.start >= 0 or done < len(rows):
        if at.stamp > _LAST_STAMP - 2 * len(offers):
            return OUT_OF_STAMPS
        stamp, live, offset, frame = at.stamp, at.tokens, at.offset, at.frame
        at.stamp += len(offers)
        opening = at.start >= 0  # before the first frame there are only epsilon arcs to follow
        now = 0 if opening else rows[done]
        row, bonus, width = scores[now], scale * peaks[now], at.width
        frame_after = frame + (0 if opening else 1)
        best, count, waiting = f32(np.inf), 0, 0

        if opening:
            offer, count, tokens[0].back = offers[0], 1, -1
            offer.state, offer.cost, offer.token, offer.arc = at.start, 0.0, 0, -1
        elif live:  # the best token's successors give a first cut-off
            token = tokens[at.best]
            state = states[u(token.state)]
            if state.loop_column != _NO_COLUMN:
                best = token.cost + state.loop_cost - scale * row[state.loop_column]
            for a in range(state.first + state.epsilons, states[u(token.state) + u(1)].first):
                best = _least(best, token.cost + arcs[u(a)].cost - scale * row[arcs[u(a)].column])

        for column in range(0, min(len(row), 16 * live), 16):
            _prefetch(row, column)

        # Self-loops lead to distinct states, so they need no look-up.
        for i in range(live):
            _prefetch(states, tokens[u(min(i + _AHEAD, live - 1))].state)
            token = tokens[u(i)]
            here, paid = token.state, token.cost
            state = states[u(here)]
            first, end = state.first + state.epsilons, states[u(here) + u(1)].first
            loops = state.loop_column != _NO_COLUMN
            cost = paid + state.loop_cost - scale * row[min(u(state.loop_column), last_column)]
            cost += _NO_LOOP[u(loops)]
            best = _least(best, cost)
            offer, job = offers[u(count)], pending[u(waiting)]
            offer.state, offer.cost, offer.token, offer.arc = here, cost, i, ~here
            job.token, job.cost, job.arc, job.end = i, paid, first, end
            count += cost < best + width
            waiting += first < end
        offered = merged = count
        for k in range(count):
            offer, winner = offers[u(k)], winners[u(k)]
            winner.cost, winner.offer = offer.cost, k
            slots[u(offer.state)], places[u(k)] = stamp + k, k

        # Each round tries one more arc of every token, until its next is too dear for any score.
        while waiting:
            if offered + waiting > room:
                return OUT_OF_TOKENS
            jobs, waiting = waiting, 0
            for j in range(jobs):
                _prefetch(arcs, pending[u(min(j + _AHEAD, jobs - 1))].arc)
                job = pending[u(j)]
                source, paid, a, end = job.token, job.cost, job.arc, job.end
                arc, offer, job = arcs[u(a)], offers[u(offered)], pending[u(waiting)]
                cost = paid + arc.cost - scale * row[arc.column]
                more = a + 1 < end
                hope = paid + arcs[u(a + more)].cost - bonus
                best = _least(best, cost)
                offer.state, offer.cost, offer.token, offer.arc = arc.target, cost, source, a
                job.token, job.cost, job.arc, job.end = source, paid, a + 1, end
                offered += cost < best + width
                waiting += more & (hope < best + width)

        # Each wave merges its offers. Winners with epsilon arcs join the tokens, beyond `live`,
        # and make the next wave's offers.
        written, held, seen, emitted = at.steps, live + opening, 0, offered
        best = f32(0) if opening else best
        while seen < offered:
            for k in range(merged, min(merged + _AHEAD, offered)):
                _prefetch(slots, offers[u(k)].state)
            for k in range(merged, offered):
                _prefetch(slots, offers[u(min(k + _AHEAD, offered - 1))].state)
                there, cost = offers[u(k)].state, offers[u(k)].cost
                _prefetch(states, there)
                winners[u(count)].cost = np.inf
                place = min(u(slots[u(there)] - stamp), u(count))
                better = cost < winners[place].cost
                winner = winners[u(room - (room - np.int64(place)) * better)]
                winner.cost, winner.offer = cost, k
                slots[u(there)], places[u(k)] = stamp + np.int64(place), place
                count += place == u(count)
            jobs = 0
            for k in range(seen, offered):
                job, state = pending[u(jobs)], states[u(offers[u(k)].state)]
                job.token, job.arc, job.end = k, state.first, state.first + state.epsilons
                jobs += (state.epsilons > 0) & (winners[u(places[u(k)])].offer == k)
            seen = merged = offered
            if held + jobs > room:
                return OUT_OF_TOKENS
            if written + jobs >= len(steps):
                return OUT_OF_STEPS
            for j in range(jobs):
                job, token, step = pending[u(j)], tokens[u(held)], steps[u(written)]
                _prefetch(arcs, job.arc)
                offer = offers[u(job.token)]
                origin, moved = tokens[u(offer.token)], offer.arc >= 0
                step.before, step.back, step.arc = offset + origin.cost, origin.back, offer.arc
                step.frame = frame if job.token < emitted else frame_after
                token.state, token.cost = offer.state, offer.cost
                token.back = origin.back + (written - origin.back) * moved
                token.node = at.nodes + places[u(job.token)]
                job.token, job.cost = held, offer.cost
                written += moved
                held += 1
            while jobs:
                if offered + jobs > room:
                    return OUT_OF_TOKENS
                waiting = 0
                for j in range(jobs):
                    job = pending[u(j)]
                    source, paid, a, end = job.token, job.cost, job.arc, job.end
                    arc, offer, job = arcs[u(a)], offers[u(offered)], pending[u(waiting)]
                    cost = paid + arc.cost
                    best = _least(best, cost)
                    offer.state, offer.cost, offer.token, offer.arc = arc.target, cost, source, a
                    job.token, job.cost, job.arc, job.end = source, paid, a + 1, end
                    offered += opening | (cost < best + width)
                    waiting += a + 1 < end
                jobs = waiting
        if written + count >= len(steps):
            return OUT_OF_STEPS

        limit = f32(np.inf) if opening else at.beam
        if count > at.max_active and not opening:
            worst = best
            for j in range(count):
                worst = -_least(-worst, -winners[u(j)].cost)
            histogram[:] = 0
            per_bin = max(min(limit, width + f32(1), worst - best), f32(1e-6)) / f32(BINS)
            for j in range(count):
                histogram[np.int32(_least((winners[u(j)].cost - best) / per_bin, f32(BINS)))] += 1
            below = 0
            for b in range(BINS + 1):
                below += histogram[b]
                if below > at.max_active:
                    limit = per_bin * (f32(max(b, 1)) - f32(0.01))
                    break

        if keep_links:
            linked, nodes, lattice_beam = at.links, at.nodes, at.lattice_beam
            if linked + offered > len(links):
                return OUT_OF_LINKS
            for k in range(0 if not opening else emitted, offered):
                offer, link, place = offers[u(k)], links[u(linked)], places[u(k)]
                origin, slack = tokens[u(offer.token)], offer.cost - winners[u(place)].cost
                link.source, link.target, link.arc = origin.node, nodes + place, offer.arc
                link.slack, link.cost = slack, offer.cost - origin.cost
                kept = slack <= lattice_beam
                if k >= emitted:  # a token that was beaten later made all its offers again
                    link.cost = np.inf
                    kept &= origin.cost == winners[u(origin.node - nodes)].cost
                linked += kept
            at.links = linked

        # The frame is complete: keep the survivors, and write down the arcs that they took.
        live, nodes = 0, at.nodes
        for j in range(count):
            winner, token, step = winners[u(j)], survivors[u(live)], steps[u(written)]
            offer, cost = offers[u(winner.offer)], winner.cost - best
            origin, kept, moved = tokens[u(offer.token)], cost <= limit, offer.arc >= 0
            back, late = origin.back, winner.offer >= emitted
            step.before, step.back, step.arc = offset + origin.cost, back, offer.arc
            step.frame = frame + (frame_after - frame) * late
            token.state, token.cost, token.node = offer.state, cost, nodes + j
            token.back = back + (written - back) * moved
            if cost == 0:
                at.best = live
            written += moved & kept
            live += kept
        for i in range(live):
            old, new = survivors[u(i)], tokens[u(i)]
            new.state, new.cost, new.back, new.node = old.state, old.cost, old.back, old.node
        at.tokens, at.steps, at.frame, at.start = live, written, frame_after, -1
        at.nodes += count if keep_links else 0
        at.offset += best if count else 0.0
        at.width = min(at.beam, limit + f32(0.5))
        done += not opening
    return DONE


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
    u, i = np.uint64, len(links) - 1
    while i >= 0:
        last, silent, changed = i, links[u(i)].cost == np.inf, False
        while i >= 0 and (links[u(i)].cost == np.inf) == silent:
            link = links[u(i)]
            through = slack[u(link.target)] + link.slack
            if through <= beam:
                keep[u(i)] = True
                changed |= through < slack[u(link.source)]
                slack[u(link.source)] = _least(through, slack[u(link.source)])
            i -= 1
        if silent and changed:  # links within one frame come in no particular order
            i = last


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
    """Flag the columns that `frames` frames can take from `queue[:live]`; False if too many."""
    for i in range(live):
        slots[queue[i]] = stamp
    head, tail = 0, live
    for turn in range(2 * frames):  # any run of epsilon arcs, then the arcs that consume a frame
        silent, at, level_end = turn % 2 == 0, head, tail
        while at < (tail if silent else level_end):
            state = states[queue[at]]
            needed[min(state.loop_column, len(needed) - 1)] = True
            middle, end = state.first + state.epsilons, states[queue[at] + 1].first
            for a in range(state.first if silent else middle, middle if silent else end):
                arc = arcs[a]
                needed[min(arc.column, len(needed) - 1)] = True
                if slots[arc.target] != stamp:
                    if tail == len(queue):
                        return False
                    slots[arc.target] = stamp
                    queue[tail] = arc.target
                    tail += 1
            at += 1
        head = head if silent else level_end
    return True
