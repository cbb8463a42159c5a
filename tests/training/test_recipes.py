import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import wfst_asr as asr
from wfst_asr.training.presets import RECIPES
from wfst_asr.training.recipes import check_recipe, read_recipe

START = '# mine\n[[stages]]\nstage = "monophones"\npasses = 3\n\n[[stages]]\n'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipes") / "r.toml"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recipe(path)

    return read


@pytest.mark.parametrize("name", RECIPES)
def test_every_preset_is_valid_and_can_be_written_as_a_file(read, name):
    lines = ("\r\n".join(f"{k} = {json.dumps(v)}" for k, v in s.items()) for s in RECIPES[name])
    text = "\ufeff" + "".join(f"[[stages]]\r\n{line}\r\n" for line in lines)
    assert json.dumps(read(text)) == json.dumps(check_recipe(RECIPES[name]))


@pytest.mark.parametrize(
    ("rest", "line", "words"),
    [
        ('stage = "triphone"', 7, "write triphones"),
        ("passes = 2", 6, "no name"),
        ('stage = "triphones"\nleafs = 2', 8, "write leaves"),
        ('stage = "triphones"\npasses = "2"', 8, "a whole number"),
        ('stage = "triphones"\npasses = true', 8, "a whole number"),
        ('stage = "triphones"\n\nleaves = -2', 9, "a whole number"),
        ('stage = "triphones"\ncontext = "up"', 8, '"left", "right"'),
        ('stage = "reestimate"\nvariance_floor = nan', 8, "from 0 to 1"),
        ('stage = "reestimate"\ngrand_variance = 1', 8, "true or false"),
        ('stage = "words"', 7, "must come first"),
        ('stage = "discrete"\n[[stages]]\nstage = "sat"', 9, "cannot follow discrete"),
        ("stage = triphones", 7, "not TOML"),
        ('stage = "lda"\n[options]', 8, "only stages"),
    ],
)
def test_a_fault_names_its_line_and_a_remedy(read, rest, line, words):
    with pytest.raises(asr.AsrError, match=rf"(?s)r.toml:{line}: (?=.*{words}).*fix: "):
        read(START + rest + "\n")


def test_all_faults_are_listed_also_in_inline_tables(read):
    with pytest.raises(asr.AsrError, match=r"(?s):2: .*p.ctm.*:3: .*'x'"):
        read('stages = [\n{stage="monophones", segmentation="p.ctm"},\n{stage="lda", x=1}]')


@pytest.mark.parametrize(
    "recipe", ["defualt", [], [{"stage": "lda"}], [{"stage": "words", "x": 1}], [3]]
)
def test_a_bad_recipe_is_found_before_the_corpus_is_opened(recipe):
    with pytest.raises(asr.AsrError, match="recipe"):
        asr.train("missing.tsv", recipe=recipe)


VALUES = st.sampled_from(
    ['"lda"', '"words"', "1", "-1", "1e999", "[]", "{a=1}", "2020-01-01", '"\\u0000"']
)
KEYS = st.sampled_from(["stage", "stages", "passes", "segmentation", "start", '""', "a.b"])
LINES = st.one_of(
    st.just("[[stages]]"), st.just("[stages]"), st.builds("{} = {}".format, KEYS, VALUES)
)


@given(
    st.binary(max_size=60) | st.lists(LINES, max_size=6).map("\n".join) | st.just("a=" + "[" * 9999)
)
def test_any_file_is_a_recipe_or_an_asr_error(read, text):
    try:
        steps = read(text)
    except asr.AsrError as error:
        assert "r.toml" in str(error)
    else:
        assert check_recipe(steps) == steps
