"""Each limit that the manual states, reached and then passed, in a process of capped size."""

import gzip
import re
import sys

import numpy as np
import pytest
import soundfile

import wfst_asr as asr

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
CAPS = """import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)"""
CHECK, INFO, RULES = "check {} --samples 1", "info {}", "compile -g yesno --rules {} -o {}.graph"


def jsgf(body, others=""):
    return f"#JSGF V1.0; grammar g;\npublic <a> = {body};\n{others}"


def nested(depth):
    return jsgf("[yes " * depth + "no" + "]" * depth)


def nested_xml(depth):
    items = '<item repeat="0-1">yes ' * depth + "</item>" * depth
    head = 'xmlns="http://www.w3.org/2001/06/grammar" version="1.0" root="a" xml:lang="en"'
    return f'<grammar {head}><rule id="a">{items}</rule></grammar>'


def doubling(count):
    rules = "".join(f"<r{n + 1}> = <r{n}> <r{n}>;" for n in range(count))
    return jsgf(f"<r{count}>", f"<r0> = yes; {rules}")


def ranges(count):
    return jsgf(" | ".join(f"<{n}..{n}>" for n in range(count)))


def arpa(order):
    counts = "".join(f"ngram {n}=1\n" for n in range(1, order + 1))
    grams = "".join(f"\n\\{n}-grams:\n-1{' a' * n}\n" for n in range(1, order + 1))
    return f"\\data\\\n{counts}{grams}\n\\end\\\n"


def recipe(stages):
    return '[[stages]]\nstage = "monophones"\n' + '[[stages]]\nstage = "reestimate"\n' * stages


# A file's name, its content for a size, the command, a size that works or None, a size that is
# refused, and part of the message.
LIMITS = {
    "grammar bytes": ("a.jsgf", lambda n: jsgf("yes").ljust(n), CHECK, 16 << 20, 17 << 20, "16 MB"),
    "nesting": ("a.jsgf", nested, CHECK, 30, 5000, "100"),
    "XML nesting": ("a.grxml", nested_xml, CHECK, 30, 100_000, "100"),
    "expansion": ("a.jsgf", doubling, "compile -g {} -o {}.graph", 10, 60, "past the limit"),
    "repeats": ("a.gram", "#ABNF 1.0;\nlanguage en; root $a; $a = yes<1-{}>;".format, CHECK,
                1000, 10**9, "limit"),
    "ranges": ("a.jsgf", ranges, INFO, 2000, 100_000, "300,000"),
    "numbers": ("a.jsgf", lambda n: jsgf(f"<0..{n}>"), CHECK, 10**12 - 1, 10**12, "999"),
    "rule bytes": ("a.rules", lambda n: "T -> D".ljust(n), INFO, 1 << 20, 2 << 20, "1 MB"),
    "rules": ("a.rules", lambda n: "T -> D\n" * n, RULES, 500, 501, "500"),
    "rule items": ("a.rules", lambda n: "T -> D / _" + " S" * n, INFO, 395, 400_000, "400"),
    "rule nesting": ("a.rules", lambda n: f"T -> D / _ {'(' * n}S{')' * n}", INFO, 20, 150, "20"),
    "variants": ("a.rules", lambda n: "optional - -> AH\n" * n, RULES,
                 1, 200, "a.rules:"),
    "rule states": ("a.rules", lambda n: "across N -> M / S" + " ." * n + " _", RULES,
                    2, 60, "a.rules:1"),
    "letters": ("a.dict", lambda n: "a" * n + " AH", INFO, 1000, 10**7, "1000 letters"),
    "phones": ("a.dict", lambda n: "a" + " AH" * n, INFO, 250, 10**6, "250 phones"),
    "order": ("a.arpa", arpa, INFO, 32, 33, "32"),
    "n-grams": ("a.arpa", lambda n: arpa(1).replace("1=1", f"1={n}"), INFO, 1, 10**9, "limit"),
    "picture": ("a.jsgf", lambda n: jsgf("yes " * n), "compile -g {} --draw {}.dot",
                2, 500, "2,?000"),
    "stages": ("a.toml", recipe, "train examples/corpus.tsv -o {}.model --recipe {}",
               None, 101, "100"),
    "transcript": ("a.txt", lambda n: "stop " * (n // 5), "align examples/stop.flac {}",
                   None, 10_000_005, "10,000,000|10 million"),
}  # fmt: skip


def arguments(command, path):
    return [word.format(path) for word in command.split()]


@pytest.fixture
def refusal(launch):
    """Return what a capped command says as it refuses its input."""

    def run(*args):
        process = launch(*args, before=CAPS)
        err = process.communicate()[1]
        assert process.returncode in (1, 2) and "Traceback" not in err, err[-1000:]
        assert len(err) < 5000
        return err

    return run


@pytest.mark.parametrize("limit", [name for name, row in LIMITS.items() if row[3]])
def test_what_is_within_a_limit_works(cli, limit, tmp_path):
    name, content, command, size, *_ = LIMITS[limit]
    (path := tmp_path / name).write_text(content(size))
    done = cli(*arguments(command, path))

    assert done.status == 0, done.err


@pytest.mark.parametrize("limit", LIMITS)
def test_what_is_past_a_limit_is_refused(limit, refusal, tmp_path):
    name, content, command, _, size, message = LIMITS[limit]
    (path := tmp_path / name).write_text(content(size))

    assert re.search(message, refusal(*arguments(command, path)).replace(str(tmp_path), ""))


@pytest.mark.parametrize("kind", ["lexicon", "corpus", "ngram", "audio"])
def test_an_endless_file_is_refused(kind, refusal):
    assert "/dev/zero" in refusal("info", "/dev/zero", "--kind", kind)


def test_a_compressed_file_cannot_fill_the_memory(refusal, tmp_path):
    (path := tmp_path / "a.arpa.gz").write_bytes(
        gzip.compress(b"\\data\\\nngram 1=1\n\\1-grams:\n") + gzip.compress(b"a" * (1 << 24)) * 200
    )
    assert "a.arpa.gz" in refusal("info", path)


def test_a_tag_may_have_2000_characters():
    def slots(length):
        grammar = asr.grammar_from_text(jsgf(f"yes {{a={'b' * (length - 2)}}}"))
        return asr.check(grammar, "yes").slots

    assert (list(slots(2000)), list(slots(2001))) == (["a"], [])


def test_training_leaves_out_an_utterance_of_over_600_seconds(refusal, tmp_path):
    soundfile.write(tmp_path / "long.flac", np.zeros(601 * 8000, np.int16), 8000)
    (tmp_path / "long.txt").write_text("stop")

    assert "600" in refusal("train", tmp_path, "-o", tmp_path / "a.model")
