"""The examples and the code in the docs run, and the docs name only what exists."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from inspect import ismodule
from pathlib import Path

import pytest

from nestcep import cepheid, planets
from nestcep.readers.config import read_config

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
SCRIPTS = {path.name: path.read_text() for path in sorted(ROOT.glob("examples/*.py"))} | {
    f"{path.name}-{index}": block
    for path, text in PAGES.items()
    for index, block in enumerate(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_code_runs_and_gets_its_verdict(name, tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPTS[name]], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = "provisional" if "max_calls" in SCRIPTS[name] else "verified"
    assert set(re.findall(r"\b(?:unverified|provisional|verified)\b", done.stdout)) == {expected}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_example_configs_are_valid(path):
    assert read_config(path, planets.Config)[0] != planets.Config()


def test_every_key_is_documented():
    for page, section in ("cepheids.md", cepheid.Options), ("planets.md", planets.Config):
        named = re.findall(r"`\[*(\w+)\]*`", PAGES[ROOT / "docs" / page])
        assert set(section.model_fields) - set(named) == set()


def test_links_and_names_lead_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            linked = (path.parent / (target or path.name)).resolve()
            assert linked.exists(), (path.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", PAGES[linked], re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (path.name, anchor)
        for name in re.findall(r"`(nestcep\.[\w.]+)", text):
            assert pkgutil.resolve_name(name)


def test_the_interfaces_are_those_in_the_architecture():
    table = PAGES[ROOT / "docs/architecture.md"].split("## The interfaces")[1].split("\n## ")[0]
    for rows in table.split("\n| `nestcep.")[1:]:
        package = import_module("nestcep." + rows.split("`")[0])
        listed = {name for row in rows.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[-3])}
        assert listed == {name for name, value in vars(package).items() if name[0] != "_" and not ismodule(value)}
