"""Unmodified clients, which find a software key through preloaded libraries."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from dev.checkout import ROOT, exclusive
from nestkey import preload
from nestkey.algorithms import ALGORITHMS
from nestkey.device.virtual import VirtualKey
from nestkey.site.server import serving
from processes import in_background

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
    with in_background(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        yield {"DISPLAY": f":{server.stdout.readline().strip()}"}


@pytest.fixture
def sshd(need, folder):
    """The port of a server on loopback that admits the keys in the folder's `authorised`."""
    subprocess.check_call([need("ssh-keygen"), "-qted25519", "-N", "", "-f", folder / "host"])
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/authorised\nAuthenticationMethods publickey\n"
    )
    command = [need("sshd"), "-De", "-f", folder / "sshd_config"]
    with in_background(command, stderr=subprocess.PIPE) as server:
        assert b"listening" in server.stderr.readline()
        yield port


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
