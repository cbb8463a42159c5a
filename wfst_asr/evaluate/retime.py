"""Moving the cues of a subtitle file to where their words are spoken."""

import re
from bisect import bisect_left

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.corpus.alignment import Alignment
from wfst_asr.corpus.cues import CLOCK, CUE_TIMES
from wfst_asr.corpus.turns import Subtitles
from wfst_asr.evaluate.subtitles import clock, readable_ends

_INNER_TIME = re.compile(rf"<({CLOCK})>")


def require_subtitles(subtitles: Subtitles | None, format: str | None) -> Subtitles:
    """Raise AsrError unless these can be retimed into `format`, where one is asked for."""
    if subtitles is None:
        raise AsrError("only subtitles can be retimed", "give an .srt or .vtt file as the text")
    if format not in (None, subtitles.format):
        problem = f"retiming keeps the file's own format, which is {subtitles.format}"
        raise AsrError(problem, f"write to a .{subtitles.format} file, or leave out --retime")
    return subtitles


def retimed(result: Alignment, format: str, duration: float | None) -> str:
    """Return the file that was aligned, with new times and nothing else changed."""
    _, source, cues = require_subtitles(result.subtitles, format)
    lines, mark = list(source), "," if format == "srt" else "."
    found = [match for cue in cues if (match := CUE_TIMES.search(lines[cue.line]))]
    old = np.array([(_seconds(match[1]), _seconds(match[3])) for match in found])
    new = _new_times(result, old, duration)
    stops = [*(cue.line for cue in cues[1:]), len(lines)]
    for cue, stop, match, before, after in zip(cues, stops, found, old, new, strict=True):
        times = f"{clock(after[0], mark)}{match[2]}{clock(after[1], mark)}"
        lines[cue.line] = match.string.replace(match[0], times, 1)
        for at in range(cue.line + 1, stop) if format == "vtt" else ():
            parts = _INNER_TIME.split(lines[at])
            moved = np.interp(list(map(_seconds, parts[1::2])), before, after)
            parts[1::2] = [f"<{clock(time, mark)}>" for time in moved]
            lines[at] = "".join(parts)
    return "".join(lines)


def _new_times(result: Alignment, old: np.ndarray, duration: float | None) -> np.ndarray:
    """Return (cues, 2) seconds. A cue with no word heard moves with the cues around it."""
    cues = require_subtitles(result.subtitles, None).cues
    heard = [word for word in result.words if word.phones]
    if not heard:
        raise AsrError(f"no cue can be retimed: {result.reason}", "check that this is its audio")
    places, new = [word.char_start or 0 for word in heard], np.full_like(old, np.nan)
    for row, cue in zip(new, cues, strict=True):
        if own := heard[bisect_left(places, cue.first) : bisect_left(places, cue.end)]:
            row[:] = own[0].start, own[-1].end
    known = ~np.isnan(new[:, 0])
    order = np.argsort(old[known, 0], kind="stable")
    shifts = np.interp(old[:, 0], old[known, 0][order], (new - old)[known, 0][order])
    earliest = np.fmax.accumulate(np.append(0, new[:, 1]))[:-1]
    latest = np.fmin.accumulate(np.append(new[:, 0], duration or np.inf)[::-1])[-2::-1]
    guessed = (old + shifts[:, None]).clip(earliest[:, None], latest[:, None])
    new[~known] = guessed[~known]
    new[:, 1] = readable_ends(new.tolist(), duration)
    return new


def _seconds(time: str) -> float:
    fields = re.split("[:.,]", time)
    has_fraction = len(fields) == 4 or not time.replace(":", "").isdigit()
    fraction = float(f"0.{fields.pop()}") if has_fraction else 0.0
    return fraction + sum(int(field) * 60**power for power, field in enumerate(fields[::-1]))
