"""Train the bundled models: `python -m recipes.en_us CORPUS... --work FOLDER`.

docs/models.md lists the corpora. The noise comes from ../shared/data. A killed run resumes from the
work folder. Afterwards run `recipes.head`, since a head fits only the tying that it was made for.
"""

import argparse
import logging
import shutil
from dataclasses import replace
from pathlib import Path

import wfst_asr as asr
from benchmarks.tasks import DATA
from wfst_asr.core.phones import ANY_SPEECH
from wfst_asr.core.resources import bundled

CREDIT = (
    "Trained on parts of LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0) and on "
    "speechocean762 (Zhang et al.; free for any use), with noise from ESC-10 (Piczak and the "
    "Freesound contributors it lists; CC BY and CC0). Pronunciations are from the CMU Pronouncing "
    "Dictionary (BSD-style licence)."
)
NOISE = str(DATA / "noise")
# A shallow floor and noise suppression cost a little on clean speech, and gain on 8 kHz digits.
_ROBUST = {"cepstra": 16, "splice": 4, "denoise": True, "depth": 52}
CLEAN = [
    {"stage": "monophones"},
    {"stage": "triphones", "leaves": 2000, "gaussians": 10000, "passes": 10},
    {"stage": "pronunciations"},
    {"stage": "lda", "leaves": 2000, "gaussians": 20000, **_ROBUST},
]
STAGES = {
    "en-us": [
        {"stage": "augment", "noise_folder": NOISE},
        {"stage": "lda", "leaves": 2200, "gaussians": 19000, **_ROBUST},
        {"stage": "augment", "noise_folder": NOISE, "noise": 0.95, "most_decibels": 22,
         "silence": 0.8, "narrow_band": 0.1, "excerpts": 0.25},
        {"stage": "sat", "leaves": 2400, "gaussians": 19000},
        {"stage": "mmi", "fraction": 0.2},
    ],
    "en-us-hybrid": [{"stage": "network", "noise_folder": NOISE}],
}  # fmt: skip
SETTINGS = {
    "en-us": {"acoustic_scale": 0.08, "grammar_beam": 20.0},
    "en-us-hybrid": {"acoustic_scale": 0.16, "beam": 16.0, "grammar_beam": 28.0},
}
_SKIP = 0.03  # against a first state's self-loop


def with_skips(model: asr.Model) -> asr.Model:
    """Let a phone last two frames, for speakers who are faster than any reader of books."""
    topologies = list(model.topologies)
    for phone in range(ANY_SPEECH + 1, len(topologies)):
        transitions = topologies[phone].transitions.copy()
        transitions[1, 2] = _SKIP * transitions[1, 1]
        transitions[1] /= transitions[1].sum()
        topologies[phone] = replace(topologies[phone], transitions=transitions)
    return replace(model, topologies=tuple(topologies))


def finished(name: str, model: asr.Model) -> asr.Model:
    """Return a trained model with its decoding defaults and its credit."""
    recipe = [
        {key: "ESC-10" if key == "noise_folder" else value for key, value in step.items()}
        for step in CLEAN + STAGES[name]
    ]
    model = replace(model, provenance=model.provenance | {"recipe": recipe, "credit": CREDIT})
    model = with_skips(model) if name == "en-us" else model  # the network gains nothing by them
    return model.with_settings(**SETTINGS[name], pause_cost=10.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--models", nargs="+", choices=list(STAGES), default=list(STAGES))
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("wfst_asr").setLevel(logging.INFO)

    test_readers = {path.name for path in (DATA / "librispeech" / "dev-clean-2").iterdir()}
    by_id = {
        utterance.id: utterance
        for corpus in options.corpora
        for utterance in asr.read_corpus(corpus)
        if not (
            utterance.speaker in test_readers and utterance.id.startswith(f"{utterance.speaker}-")
        )
    }
    asr.train(list(by_id.values()), recipe=CLEAN, work=options.work / "clean")
    for name in options.models:
        if not (work := options.work / name).exists():
            shutil.copytree(options.work / "clean", work)
        model = asr.train(list(by_id.values()), recipe=CLEAN + STAGES[name], work=work)
        finished(name, model).save(bundled("models") / f"{name}.model")


if __name__ == "__main__":
    main()
