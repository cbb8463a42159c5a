"""The package works when it is installed, away from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import wfst_asr as asr
from wfst_asr.cli import COMMANDS

ROOT = Path(__file__).resolve().parent.parent


def test_a_wheel_recognises_the_demo_with_nothing_but_its_own_files(tmp_path):
    def run(*command, **options):
        done = subprocess.run([sys.executable, *map(str, command)], cwd=tmp_path,
                              capture_output=True, text=True, **options)  # fmt: skip
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--target",
        "site",
        ROOT,
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = "from wfst_asr.core.resources import bundled; print(bundled('models'))"
    grammar = ROOT / "examples/robot.jsgf"
    demo = "-m", "wfst_asr", "transcribe", ROOT / "examples/forward.flac", "-g", grammar

    assert run("-c", where, env=environment).startswith(str(tmp_path / "site"))
    assert run(*demo, env=environment) == "go forward ten meters\n"


def test_bundled_models_keep_within_15_megabytes():
    sizes = {path.name: path.stat().st_size for path in (ROOT / "models").glob("*.model")}
    assert sizes.keys() == {"en-us.model", "en-us-hybrid.model"}
    assert max(sizes.values()) <= 15_000_000


def test_every_public_name_loads():
    assert all(getattr(asr, name) is not None for name in asr.__all__)


def test_every_command_has_help(cli):
    for name in COMMANDS:
        outcome = cli(name, "--help")
        assert (outcome.status, outcome.out.startswith(f"Usage: wfst-asr {name}")) == (0, True)
    assert all(name in cli("--help").out for name in COMMANDS)


def test_the_version_is_the_projects(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert cli("--version").out == f"wfst-asr {project['version']}\n"


def test_an_unknown_command_gets_a_suggestion(cli):
    outcome = cli("transcibe")
    assert outcome.status == 2
    assert "write transcribe" in outcome.err


def test_importing_the_package_loads_no_heavy_library():
    probe = "import sys, wfst_asr.cli; print({'numpy', 'numba', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True) == "set()\n"
