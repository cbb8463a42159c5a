"""German, French and Spanish with the bundled English model: `python -m benchmarks.languages`.

Common Voice is real speech. The commands are synthetic, from the espeak-ng program, whose rules
also give the recogniser its pronunciations.
"""

import argparse
import csv
from pathlib import Path

import wfst_asr as asr
from benchmarks.home import commands
from benchmarks.tasks import RATE
from benchmarks.voices import speak

HOMES = {
    "de": ("Stehlampe, Kaffeemaschine, Fernseher, Heizung, Haustür, Radio",
           "Küche, Wohnzimmer, Bad", "Kühlschrank, Wandlampe, Drucker, Backofen"),
    "fr": ("lampadaire, cafetière, télévision, chauffage, portail, radio",
           "cuisine, salon, chambre", "frigo, applique, imprimante, four"),
    "es": ("lámpara de pie, cafetera, televisor, calefacción, portón, radio",
           "cocina, salón, baño", "nevera, aplique, impresora, horno"),
}  # fmt: skip
"""For each language: the listed names, the areas, and names that are not listed."""


def common_voice(folder, language, count, options):
    """Decode clips against a list of all their sentences, and against the other half's."""
    with (folder / "validated.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    sentences = [row["sentence"] for row in rows]

    def listening_for(listed):
        grammar = asr.grammar_from_text("public <a> = <sentence> {said};", lists={"sentence": []})
        lists = {"sentence": {text: text for text in listed}}
        return asr.Recognizer(grammar, lists=lists, language=language, **options)

    whole = listening_for(sentences)
    halves = [listening_for(set(sentences) - set(sentences[side::2])) for side in (0, 1)]
    right = wrong = accepted = 0
    for index, row in enumerate(rows := rows[:count]):
        samples = asr.read_audio(folder / "clips" / row["path"], RATE)
        said = whole.transcribe(samples, RATE).slots.get("said")
        right += said == row["sentence"]
        wrong += said not in (None, row["sentence"])
        accepted += halves[index % 2].transcribe(samples, RATE).status == "match"
    print(f"{language}, Common Voice: {right} of {len(rows)} right and {wrong} wrong among "
          f"{len(sentences)} sentences; {accepted} accepted when unlisted")  # fmt: skip


def synthetic_commands(language, count, options, seed):
    """Decode random sentences of Home Assistant's, and some that name an unlisted device."""
    names, areas, others = (text.split(", ") for text in HOMES[language])
    lists = {"name": names, "area": areas}
    recognizer = asr.Recognizer("home-assistant", lists=lists, language=language, **options)
    listed = commands(language, lists, count, seed=seed)
    unlisted = commands(language, lists | {"name": others}, count, naming=True, seed=seed)
    unlisted = [row for row in unlisted if not asr.check(recognizer.graph.grammar, row[0]).rule]

    def results(rows):
        for turn, (text, rule, slots) in enumerate(rows):
            result = recognizer.transcribe(speak(text, language, turn), RATE)
            yield result.status == "match", (result.rule, result.slots) == (rule, slots)

    outcomes = list(results(listed))
    right, matched = (sum(row[column] for row in outcomes) for column in (1, 0))
    accepted = sum(matches for matches, _ in results(unlisted))
    print(f"{language}, synthetic commands: {right} of {len(listed)} right and {matched - right} "
          f"wrong; {accepted} of {len(unlisted)} unlisted ones accepted")  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("common_voice", type=Path, nargs="?",
                        help="holds LANGUAGE/validated.tsv and LANGUAGE/clips")  # fmt: skip
    parser.add_argument("--languages", nargs="+", choices=HOMES, default=list(HOMES))
    parser.add_argument("--clips", type=int, default=50,
                        help="of each; the phone mapping was chosen on later ones")  # fmt: skip

    parser.add_argument("--commands", type=int, default=40, help="to speak in each language")
    parser.add_argument("--fast", action="store_true", help="the first pass alone")
    parser.add_argument("--no-reject", action="store_true")
    parser.add_argument("--tuning", action="store_true", help="speak other commands")
    given = parser.parse_args()
    options = ({"fast": True} if given.fast else {}) | (
        {"reject": False} if given.no_reject else {}
    )
    for language in given.languages:
        if given.common_voice:
            common_voice(given.common_voice / language, language, given.clips, options)
        if given.commands:
            synthetic_commands(language, given.commands, options, int(not given.tuning))


if __name__ == "__main__":
    main()
