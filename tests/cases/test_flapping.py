from itertools import islice

from benchmarks.flapping import comparisons


def test_flapping_changes_which_path_wins_on_real_speech(shared):
    sentences = list(islice(comparisons(), 12))
    changed = [
        (plain, ruled) for _, words in sentences for _, plain, ruled in words if plain != ruled
    ]

    assert changed
    assert all(plain.replace("T", "D") == ruled.replace("T", "D") for plain, ruled in changed)
    assert min(gain for gain, _ in sentences) > -0.01 and max(gain for gain, _ in sentences) > 0.1
