"""What a training run has to tell: a few lines for the log, and a self-contained page."""

import io
import itertools
import logging
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from wfst_asr.model.model import Model
from wfst_asr.training.trainer import Record

_GUESSES_LOGGED = 30
_WORST_SHOWN = 25
_STYLE = """body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto;
padding: 0 1em } table { border-collapse: collapse } svg { max-width: 100%; height: auto }
th, td { text-align: left; vertical-align: top; padding: .2em 1em .2em 0;
border-bottom: 1px solid #ddd }"""
_log = logging.getLogger(__name__)


def log_record(record: Record) -> None:
    """Name each utterance that was left out, and the words whose pronunciations were guessed."""
    for name, reason in record.skipped.items():
        _log.warning("Left out %s: %s", name, reason)
    if guessed := record.guessed:
        more = len(guessed) - _GUESSES_LOGGED
        rest = f" and {more} more, which --report lists" if more > 0 else ""
        _log.warning(
            "Guessed the pronunciation of %s%s", ", ".join(guessed[:_GUESSES_LOGGED]), rest
        )


def report_page(record: Record, model: Model, texts: Mapping[str, str | None]) -> str:
    """Return an HTML page that needs no other file. `texts` has each utterance's transcript."""
    worst = sorted(record.fit.items(), key=lambda item: item[1])[:_WORST_SHOWN]
    facts = {
        "Utterances used": len(record.fit),
        "Hours": model.provenance["hours"],
        "Language": model.language,
        "Phones": len(model.phones) - 2,
        "Tied states": model.tree.num_pdfs,
        "Emissions": model.emissions.family,
    }
    stages = [
        (step["stage"], ", ".join(f"{k} = {v}" for k, v in step.items() if k != "stage"))
        for step in model.provenance["recipe"]
    ]
    sections = {
        "Model": _table((), facts.items()),
        "Recipe": _table(("Stage", "Options"), stages),
        "Likelihood": _plots(record)
        + "<p>Likelihoods compare only while the features and the kind of emission stay the same.",
        "Utterances that fit worst": "<p>Listen to these: a wrong transcript often ends up here."
        + _table(
            ("Utterance", "Log-likelihood per frame", "Text"),
            ((name, f"{fit:.2f}", texts.get(name) or "") for name, fit in worst),
        ),
        f"Utterances left out ({len(record.skipped)})": _table((), record.skipped.items()),
        f"Guessed words ({len(record.guessed)})": f"<p>{escape(', '.join(record.guessed))}",
    }
    body = "".join(f"<h2>{title}</h2>\n{content}\n" for title, content in sections.items())
    return (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>Training report</title>\n'
        f"<style>{_STYLE}</style>\n<h1>Training report</h1>\n{body}</html>\n"
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(f"<th>{heading}" for heading in headings)] if headings else []
    lines += ["".join(f"<td>{escape(str(cell))}" for cell in row) for row in rows]
    return "<table>" + "".join(f"\n<tr>{line}" for line in lines) + "</table>"


def _plots(record: Record) -> str:
    """Return SVG with a panel for each stage, since their scales differ, and one for utterances."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    groups = itertools.groupby(record.passes, lambda entry: entry[0])
    stages = [(stage, [value for _, value in passes]) for stage, passes in groups]
    rows = len(stages) // 3 + 1
    figure = Figure(figsize=(10, 2.8 * rows), layout="constrained")
    for place, (stage, values) in enumerate(stages, 1):
        axes = figure.add_subplot(rows, 3, place, title=stage, xlabel="pass")
        axes.plot(range(1, len(values) + 1), values, marker=".")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_ylabel("objective per frame" if stage == "mmi" else "log-likelihood per frame")
    axes = figure.add_subplot(rows, 3, len(stages) + 1, title="last alignment")
    axes.hist(list(record.fit.values()), bins=40)
    axes.set(xlabel="log-likelihood per frame", ylabel="utterances")
    text = io.StringIO()
    figure.savefig(
        text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    return "<svg" + text.getvalue().partition("<svg")[2]
