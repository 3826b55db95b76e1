"""What the manual, and the tool's messages, point to is there: pages, files and commands."""

import re
import shlex
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import pytest
from typer.main import get_command

from dev.__main__ import app as deploy
from dev.checkout import ROOT
from nestkey.cli import app as nestkey

LISTING = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
LISTED = subprocess.check_output(LISTING, cwd=ROOT, text=True).splitlines()
FILES = [name for name in LISTED if (ROOT / name).is_file()]
PATHS = {*LISTED, *(str(folder) for name in LISTED for folder in Path(name).parents)}
PAGES = [name for name in FILES if name.endswith(".md")]
SOURCES = [name for name in FILES if re.match(r"(crates|firmware|tools)/.*\.(py|rs|ts|go)$", name)]
PROGRAMS = {"nestkey": get_command(nestkey), "./deploy.py": get_command(deploy)}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES)


def read(name):
    return (ROOT / name).read_text("utf-8")


def prose(page):
    return BLOCK.sub("", read(page))


def quoted(text):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def anchors(page):
    titles = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """Each as a path from the root, and an anchor or nothing."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
        yield str(target.relative_to(ROOT)), anchor


def unknown_words(line):
    """The subcommands and options of `line` that our program lacks, if it runs one of them."""
    called = re.match(r"(?:\.venv/bin/)?(nestkey|\./deploy\.py) (.*)", line)
    if not called:
        return []
    command, unknown = PROGRAMS[called[1]], []
    for word in shlex.split(called[2], comments=True):
        if word in ("--", "|", "..."):
            break
        if word.startswith("-"):
            options = [name for it in command.params for name in (*it.opts, *it.secondary_opts)]
            unknown += [word] * (word not in [*options, "--help"])
        elif subcommands := getattr(command, "commands", None):
            if word not in subcommands:
                return [word]
            command = subcommands[word]
    return unknown


@each_page
def test_links_lead_to_a_file_and_to_a_heading_of_it(page):
    for target, anchor in links(page):
        assert target in PATHS
        assert not anchor or anchor in anchors(target), target


def test_the_readme_links_to_every_page_of_the_manual():
    linked = {target for target, _ in links("README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} <= linked


@each_page
def test_named_files_exist(page):
    """A name may leave out the folders that the text around it gives."""
    for name in quoted(prose(page)):
        in_a_folder = re.fullmatch(r"(boards|crates|docs|firmware|tests|tools)/\S+", name)
        if in_a_folder or re.fullmatch(r"\w[\w/]*\.(rs|py)", name):
            assert any(fnmatch(f"/{path}", f"*/{name.rstrip('/')}") for path in PATHS), name


@each_page
def test_commands_have_the_subcommands_and_options_shown(page):
    scripts = "".join(block for kind, block in BLOCK.findall(read(page)) if kind == "sh")
    for line in [*scripts.splitlines(), *quoted(prose(page))]:
        assert not unknown_words(line), line


def test_the_manual_names_every_command_of_the_tool():
    spans = quoted(prose("docs/tool.md").split("\n## Commands\n")[1].split("\n## ")[0])
    assert set(PROGRAMS["nestkey"].commands) <= {span.split()[0] for span in spans}


def test_messages_and_comments_name_pages_and_commands_that_exist():
    for source in SOURCES:
        text = read(source)
        assert set(re.findall(r"\bdocs/[\w/-]+\.md", text)) <= PATHS, source
        for line in re.findall(r"`((?:nestkey|\./deploy\.py) [\w .-]+)`", text):
            assert not unknown_words(line), f"{source}: {line}"
