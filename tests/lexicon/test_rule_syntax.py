from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.lexicon.rules import PhoneClass, read_rules, rules_from_text

PLAIN = "$v = AA IY\noptional 0.25 T -> DX / $v R? _ [^ N]"


@pytest.mark.parametrize(
    "text",
    [
        "$V=[AA, IY]\nOptional 25% T→DX/[$v]R?__[^N] // a tap",
        '$v = AA | "IY"\r\n\toptional 0,25 T->DX / $v R ? _ [ ^ N ]  \r\n\r\n',
        "\ufeff" + PLAIN + "\n  # the end",
    ],
)
def test_ways_of_typing_a_rule_mean_the_same(text, tmp_path):
    path = tmp_path / "a.rules"
    path.write_bytes(text.encode())

    assert read_rules(path).rules == rules_from_text(PLAIN, str(path)).rules


def test_rules_keep_their_text_and_list_what_they_produce():
    text = 'T -> DX\nacross - -> "?" / # _ 1\nN T -> N\nHH -> -'

    rules = rules_from_text(text)

    assert (rules.text, rules.outputs) == (text, ("?", "DX", "N"))
    assert [rule.across for rule in rules.rules] == [False, True, False, False]
    assert rules.rules[0].target == (PhoneClass(frozenset({"T"})),)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("T D", "expected '->'"),
        ("T ->", "expected a phone"),
        ("T -> D / AA", "expected '_'"),
        ("T -> D / (AA _", r"expected '\)'"),
        ("T -> D / $vowl _", r"write \$vowel"),
        ("T -> $vowel", "cannot be the result"),
        ("optional 1.5 T -> D", "not a probability"),
        ("- -> -", "nothing as nothing"),
        ("$vowel = IY", "defined twice"),
        ("stops = T D", r"write \$stops"),
        ("T -> D / _ " + "(" * 50, "nested"),
        ("T -> D / _ " + "A " * 500, "more than 400"),
    ],
)
def test_a_fault_is_named_with_its_line(line, message):
    with pytest.raises(AsrError, match=rf"(?s)^a\.rules:2: .*{message}"):
        rules_from_text(f"$vowel = AA\n{line}", "a.rules")


def test_all_faults_are_reported_at_once():
    with pytest.raises(AsrError, match=r"(?s):1: .*:3: "):
        rules_from_text("T ->\nT -> D\n-> D")


PIECES = [*'[]()|?*+#/_.=^"-\n1', "->", "T", "$a", "optional", "across", "0.5", "T -> D /", "//"]


@given(st.lists(st.sampled_from(PIECES)).map(" ".join) | st.text())
def test_any_text_is_parsed_or_refused(text):
    with suppress(AsrError):
        assert rules_from_text(text).text == text
