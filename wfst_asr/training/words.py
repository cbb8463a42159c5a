"""Whole-word models: each word of the corpus is one unit with an HMM of its own."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import ANY_SPEECH_NAME, MAX_PHONES, SILENCE_NAME, PhoneSet
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.hmm.topology import Topology
from wfst_asr.lexicon.entries import Pronunciation
from wfst_asr.model.model import Model, pack_lexicon
from wfst_asr.training.expectation import Estimation
from wfst_asr.training.monophones import Schedule, bootstrap, monophone_tying, silence_topology
from wfst_asr.training.prepare import store_transcripts, stored_script
from wfst_asr.training.recipes import Count, Within
from wfst_asr.training.trainer import Trainer
from wfst_asr.training.triphones import usual_gaussians

_MOST_STATES = 50


def words(
    trainer: Trainer,
    model: Model,
    *,
    states: Annotated[int, Within(1, _MOST_STATES)] | None = None,
    skips: bool = False,
    estimation: Estimation = "viterbi",
    passes: Count = 16,
    gaussians: Count | None = None,
) -> Model:
    """Train whole words from nothing. The model knows no other words.

    Without `states`, a word gets three for each phone of its first pronunciation, and three more.
    """
    if model.rules:
        raise AsrError("context rules rewrite phones, which whole words lack", "leave out --rules")
    script = stored_script(trainer, model)
    if len(script.lexicon) > MAX_PHONES - 2:
        problem = f"there are {len(script.lexicon)} words, and the limit is {MAX_PHONES - 2}"
        raise AsrError(problem, "begin with monophones, which suit a large vocabulary")
    lexicon, sizes = dict(script.lexicon), {}
    for word, ways in script.lexicon.items():
        if (
            ways[0].phones != (ANY_SPEECH_NAME,)
            and " ".join(ways[0].phones).upper() != SILENCE_NAME
        ):
            unit = f"[{'_'.join(word.split())}]"
            lexicon[word] = (Pronunciation((unit,)),)
            sizes[unit] = states or min(3 * len(ways[0].phones) + 3, _MOST_STATES)
    phones = PhoneSet.of(sizes)
    speech = {unit: Topology.left_to_right(size, skips=skips) for unit, size in sizes.items()}
    topologies, tree = monophone_tying(phones, speech, silence_topology())
    ones = np.ones((tree.num_pdfs, model.frontend.dimension))
    model = replace(
        model, phones=phones, topologies=topologies, tree=tree, spelled=False,
        emissions=DiagonalGmm.single(0 * ones, ones), packed_lexicon=pack_lexicon(lexicon),
    )  # fmt: skip
    store_transcripts(trainer, model, replace(script, lexicon=lexicon))
    schedule = Schedule(passes, gaussians or usual_gaussians(trainer), estimation)
    return bootstrap(trainer, model, schedule)
