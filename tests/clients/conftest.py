"""Unmodified clients, which find a software key through preloaded libraries."""

import os
import re
import shutil
import subprocess

import pytest

from dev.checkout import ROOT, exclusive
from nestkey import preload
from nestkey.algorithms import ALGORITHMS
from nestkey.device.virtual import VirtualKey
from nestkey.site.server import serving

INTEROP = ROOT / "docs" / "interop.md"


@pytest.fixture
def need():
    def need(name):
        path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
        return path or pytest.skip(f"{name} is not installed")

    return need


@pytest.fixture
def folder(tmp_path_factory):
    """Short enough for a socket's path."""
    return tmp_path_factory.mktemp("k")


@pytest.fixture
def key(virtual_key_binary, folder):
    with VirtualKey(virtual_key_binary, folder) as key:
        yield key


@pytest.fixture
def attached(need, folder):
    """The environment of a program that sees whichever key serves the folder's socket."""
    need("cc")
    (folder / "tree").mkdir()
    return os.environ | preload.environment(folder / "key.sock", folder / "tree")


@pytest.fixture
def site(folder):
    with serving(folder / "site.sqlite3", 0) as url:
        yield url


@pytest.fixture
def display(need):
    command = [need("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x1100x24"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


@pytest.fixture
def interop():
    """Holds a row of docs/interop.md to what `works`. With RECORD_DOCS=1, it rewrites the row."""

    def row(title, version, works):
        cells = "".join(" yes |" if works(algorithm) else " no |" for algorithm in ALGORITHMS)
        version = re.search(r"\d+(\.\d+)+", version)[0]
        with exclusive("interop"):
            page = INTEROP.read_text("utf-8")
            line = re.search(rf"^\| {re.escape(title)} \|.*?\|(.*)$", page, re.MULTILINE)
            if os.environ.get("RECORD_DOCS"):
                INTEROP.write_text(page.replace(line[0], f"| {title} | {version} |{cells}"))
            else:
                assert cells == line[1]

    return row
