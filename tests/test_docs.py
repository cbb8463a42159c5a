"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted((ROOT / "docs").glob("*.md"))
EXTRAS = {
    "grammars": ["hassil"],
    "languages": ["espeakng_loader"],
    "ctc": ["transformers"],
    "serving": ["starlette", "uvicorn", "websockets", "wyoming"],
}
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def as_script(page):
    """Turn a page into one program: named blocks become files, and sh and python blocks run."""
    lines = ["import pathlib as _pathlib, subprocess as _subprocess"]
    for language, name, body in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name:
            lines.append(f"_pathlib.Path({name!r}).parent.mkdir(parents=True, exist_ok=True)")
            lines.append(f"_pathlib.Path({name!r}).write_text({body!r}, encoding='utf-8')")
        elif language == "sh":
            lines.append(
                f"_subprocess.run(['bash', '-euo', 'pipefail', '-c', {body!r}], check=True)"
            )
        elif language == "python":
            lines.append(body)
    return "\n".join(lines) if len(lines) > 1 else None


@pytest.mark.skipif(not shutil.which("bash"), reason="the examples need bash")
@pytest.mark.parametrize("page", list(filter(as_script, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path):
    for module in EXTRAS.get(page.stem, ()):
        pytest.importorskip(module)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page_examples.py").write_text(as_script(page), encoding="utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    done = subprocess.run(
        [sys.executable, "page_examples.py"], cwd=tmp_path, env=os.environ | {"PATH": path},
        capture_output=True, text=True, timeout=400,
    )  # fmt: skip

    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if f"docs/{page.name}" not in readme] == []
