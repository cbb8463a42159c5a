"""G2P accuracy on a held-out tenth of CMUdict, and the CPU time that guessing takes."""

from time import process_time

from wfst_asr.core.resources import bundled
from wfst_asr.g2p.model import G2P
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.g2p.train import fit_g2p, held_out_tenth, word_accuracy
from wfst_asr.lexicon.read import english_lexicon


def main() -> None:
    rest, tenth = held_out_tenth(english_lexicon())
    began = process_time()
    model = fit_g2p(rest)
    print(f"train on {len(rest)} words: {process_time() - began:.1f} s")
    for stress in False, True:
        accuracy = word_accuracy(model, tenth, stress=stress)
        print(f"word accuracy on {len(tenth)} others, stress counted={stress}: {accuracy:.1%}")

    began = process_time()
    G2P.load(bundled("models") / "en-us.g2p")
    print(f"load the bundled model: {1000 * (process_time() - began):.0f} ms")
    names = [word.title() + "ek" for word in tenth if word.isalpha()][:5000]
    began = process_time()
    guessed = Pronouncer(english_lexicon()).pronounce(names).guessed
    print(f"pronounce {len(names)} names, {len(guessed)} guessed: {process_time() - began:.2f} s")


if __name__ == "__main__":
    main()
