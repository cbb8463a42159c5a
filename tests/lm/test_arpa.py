import gzip
import itertools
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.lm import arpa
from wfst_asr.lm.acceptor import to_machine
from wfst_asr.lm.arpa import read_arpa, write_arpa
from wfst_asr.lm.estimate import stream_costs

SMALL = (
    "a decoy \\data\\ mark\n\\data\\\nngram 1=4\nngram 2=2\n\n\\1-grams:\n-99 <s> -0.5\n-1 </s>\n"
    "-0.5\ta\t0.25\n-0.7 B\n\n\\2-grams:\n-0.1 <s> a\n-0.2 a B\n\n\\end\\\n"
)


def random_table(rng):
    """Trigram weights with all that real files have: gaps, misplaced markers, positive weights."""
    words = ["<s>", "</s>", "a", "b", "c"]
    grams = [g for n in (1, 2, 3) for g in itertools.product(words, repeat=n)]
    return {
        gram: (round(-2 - rng.random(), 3), round(rng.uniform(-1, 1), 3) * (rng.random() < 0.7))
        for gram in grams
        if len(gram) == 1 or rng.random() < 0.3
    }


def text_of(table, rng):
    sections = [[gram for gram in table if len(gram) == n] for n in (1, 2, 3)]
    text = "\\data\\\n" + "".join(f"ngram {n}={len(s)}\n" for n, s in enumerate(sections, 1))
    for n, section in enumerate(sections, 1):
        text += f"\\{n}-grams:\n"
        for at in rng.permutation(len(section)):
            log, backoff = table[section[at]]
            text += f"{log} {' '.join(section[at])} {backoff or ''}\n"
    return text + "\\end\\"


def textbook_cost(table, history, word):
    if (*history, word) in table:
        return -math.log(10) * table[*history, word][0]
    return -math.log(10) * table.get(history, (0, 0))[1] + textbook_cost(table, history[1:], word)


def acceptor_cost(machine, labels, backoff_label):
    columns = machine.source, machine.ilabel, machine.cost, machine.target
    arcs = {(s, label): (cost, t) for s, label, cost, t in zip(*columns, strict=True)}
    assert len(arcs) == machine.num_arcs
    state, total = machine.start, 0.0
    for label in [*labels, None]:
        while (state, label) not in arcs and (label or np.isinf(machine.final[state])):
            cost, state = arcs[state, backoff_label]
            total += cost
        cost, state = arcs[state, label] if label else (machine.final[state], None)
        total += cost
    return total


@pytest.mark.parametrize("seed", range(15))
def test_every_scorer_agrees_with_the_back_off_formula(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    monkeypatch.setattr(arpa, "_BLOCK", 40 + seed)
    (tmp_path / "a").write_text(text_of(table, rng))
    copy = tmp_path / ("b", "b.gz", "b.bz2", "b.xz")[seed % 4]
    write_arpa(read_arpa(tmp_path / "a"), copy)
    ngram = read_arpa(copy)
    machine = to_machine(ngram, backoff_label=99)
    for sentence in (s for n in range(4) for s in itertools.product("abc", repeat=n)):
        said = ("<s>", *sentence, "</s>")
        steps = [
            textbook_cost(table, said[max(i - 2, 0) : i], said[i]) for i in range(1, len(said))
        ]
        expected = pytest.approx(sum(steps), abs=1e-3)
        state, total = ngram.start, 0.0
        for word in sentence:
            cost, state = ngram.advance(state, word.upper())
            total += cost
        labels = [ngram.label(word) for word in said]
        assert total + ngram.final_cost(state) == expected
        assert stream_costs(ngram, np.array(labels)).sum() == expected
        assert acceptor_cost(machine, labels[1:-1], 99) == expected


def test_histories_that_nothing_extends_have_no_state(tmp_path):
    (tmp_path / "a").write_bytes(b"\xef\xbb\xbf" + SMALL.replace("\n", "\r\n").encode())
    ngram = read_arpa(tmp_path / "a")
    machine = to_machine(ngram)
    assert machine.num_states == 3
    assert {ngram.words[label] for label in machine.ilabel} == {"", "a", "B"}
    assert ngram.advance(ngram.start, "absent")[0] == math.inf


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("\n\\end\\\n", "", 14, "stops before"),
        ("2=2", "2=3", 16, "declares 3 2-grams, but 2"),
        ("2=2", "2=1", 14, "more follow"),
        ("2=2", "2=999999999999", 4, "limits"),
        ("a B", "a c", 14, "`c` is not among the unigrams"),
        ("a B", "a", 14, "2 field"),
        ("-0.7", "nan", 10, "log10"),
        ("-0.7", "0.7", 10, "log10"),
        ("-0.2 a B", "-0.2 <s> a", None, "'<s> a' is listed twice"),
        ("\\2-grams", "\\3-grams", 12, "should be here"),
        ("\n\\data\\", "", None, "not an ARPA file"),
    ],
)
def test_faults_name_the_line_and_the_cause(tmp_path, old, new, line, cause):
    (tmp_path / "a").write_text(SMALL.replace(old, new))
    with pytest.raises(SourceError, match=cause) as caught:
        read_arpa(tmp_path / "a")
    assert caught.value.line == line


@given(st.binary(max_size=4), st.integers(0, len(SMALL)), st.booleans())
def test_damage_gives_an_error_or_a_valid_model(tmp_path_factory, noise, at, packed):
    good = gzip.compress(SMALL.encode(), mtime=0) if packed else SMALL.encode()
    path = tmp_path_factory.getbasetemp() / "damaged.arpa"
    path.write_bytes(good[:at] + noise + good[at + 2 :])
    with suppress(AsrError):
        assert to_machine(read_arpa(path)).num_states >= 2


def test_public_files_load_unless_they_are_broken(shared):
    broken = {"105.lm.gz": "stops before", "106.lm.gz": "stops before", "107.lm.gz": "2 field"}
    paths = [path for path in (shared / "formats/arpa").glob("*/*") if path.suffix != ".txt"]
    assert len(paths) == 15
    for path in paths:
        if path.name in broken:
            with pytest.raises(SourceError, match=broken[path.name]):
                read_arpa(path)
        else:
            machine = to_machine(read_arpa(path))
            assert machine.num_arcs and np.isfinite(machine.final).any()
