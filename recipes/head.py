"""Train the head of `en-us`: `python -m recipes.head SETS --work FOLDER`.

docs/models.md lists what SETS holds. A killed run resumes from the work folder. Afterwards, run
`python -m recipes.verifier`, since the verifier is fitted to the head.
"""

from pathlib import Path

import wfst_asr as asr
from recipes import speech
from wfst_asr.core import container
from wfst_asr.core.resources import bundled

HOURS = 32.0
CREDIT = (
    "The head was trained on parts of LibriSpeech (CC BY 4.0), Common Voice (Mozilla; CC0), "
    "speechocean762, AN4 (Carnegie Mellon University), Kathleen (Rhasspy; CC0) and Art4Apps words "
    "(CC BY-SA 3.0), with rooms from IR-Library (MIT), noise from ESC-10 and Blanket, and music "
    "from Superpowers (CC0). Clips without a transcript were model-labelled by Whisper base."
)


def linked(folder: Path, files: list[Path]) -> Path:
    """Gather files from several places in one folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, file in enumerate(files):
        if not (link := folder / f"{index}{file.suffix}").is_symlink():
            link.symlink_to(file.resolve())
    return folder


def main() -> None:
    options = speech.arguments(__doc__)
    sets, work = options.sets, options.work
    utterances = speech.labelled(speech.listed(sets), work / "labels", options.jobs)
    utterances = [u for u in utterances if not speech.is_held_out(u)]
    stage = {"stage": "pretrained", "hours": HOURS}
    stage["noise_folder"] = linked(work / "noises", speech.noises(sets, held_out=False))
    stage["room_folder"] = linked(work / "rooms", speech.rooms(sets, held_out=False))
    model = asr.train(
        utterances, model="en-us", recipe=[stage], work=work / "head", jobs=options.jobs,
        credit=CREDIT,
    )  # fmt: skip
    container.save(bundled("models") / "en-us.head", "head", *model.head.parts())


if __name__ == "__main__":
    main()
