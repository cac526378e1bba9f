"""The manual's commands parse, and its links, paths and names lead somewhere."""

import re
import shlex

import pytest
import typer.main

import engine
from engine.cli.main import build
from tests.support import ROOT

README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *MANUAL, ROOT / "CHANGELOG.md", ROOT / "sample_graphs" / "README.md"]
CODE_BLOCK = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
# It may follow `exec` or a variable's setting, or be a module that Python or torchrun starts.
COMMAND = re.compile(r"(?:^ *(?:exec |\w+=\S+ )*dgnn|-m (?:-- )?engine) (.+)", re.MULTILINE)


def commands(page):
    code = "\n".join(CODE_BLOCK.findall(page.read_text(encoding="utf-8")))
    return COMMAND.findall(code.replace("\\\n", ""))


def prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_parses_and_each_has_an_example():
    known = typer.main.get_command(build()).commands
    shown = set()
    for page in PAGES:
        for line in commands(page):
            name, *arguments = shlex.split(line, comments=True)
            try:
                known[name].make_context(name, arguments)
            except Exception as error:
                pytest.fail(f"{page.name}: dgnn {line}: {error!r}")
            shown.add(name)
    assert shown == set(known)


def test_every_link_and_anchor_resolves():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {ROOT / link for link in links(README)} >= set(MANUAL)


def test_every_source_file_that_is_named_exists():
    source = re.compile(r"`((?:engine|workbench|csrc|benchmarks|examples|tests)/[\w./]*)`")
    named = {path for page in PAGES for path in source.findall(prose(page))}
    assert named and {path for path in named if not (ROOT / path).exists()} == set()


def test_the_list_of_the_api_is_the_public_names():
    listed = set(re.findall(r"`engine\.([\w.]+)`", prose(ROOT / "docs" / "api.md")))
    assert listed == {*engine.__all__, *(f"nn.{name}" for name in engine.nn.__all__)}
