"""Our packages, installed outside the checkout in each way that the manual gives."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener
from zipfile import ZipFile

import pytest

import examples
from dev import packages
from dev.checkout import ROOT, copy_to
from nestkey.errors import Status
from processes import in_background


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    packages.wheels(folder)
    packages.go_module(folder)
    return folder


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository of the working tree's files, so that what is not committed yet is tested too."""
    copy = tmp_path_factory.mktemp("source")
    copy_to(copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "All"]:
        subprocess.check_call([*git, *command])
    return f"git+{copy.as_uri()}"


@pytest.fixture
def bare(tmp_path_factory, state):
    """The environment of a computer that has neither Rust nor anything of ours."""
    programs = tmp_path_factory.mktemp("bin")
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    for folder in filter(Path.is_dir, map(Path, os.get_exec_path())):
        for program in folder.iterdir():
            link = programs / program.name
            if not (re.match("cargo|rust|nestkey|pytest|pip", link.name) or link.is_symlink()):
                link.symlink_to(program)
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pinned = {"PIP_CONSTRAINT": str(ROOT / "requirements.lock"), "PIP_COMPILE": "0"}
    return kept | pinned | {"PATH": str(programs)}


def install(folder, wanted, env):
    """Into a new virtual environment, whose `bin` it returns."""
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", folder])
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", folder / "bin" / "python"]
    subprocess.check_call([*pip, "install", wanted], env=env)
    return folder / "bin"


def installed(folder):
    return {path.name.partition("-")[0] for path in folder.glob("lib/*/site-packages/*")}


def check_the_tool(tool, env):
    """Its environment is not activated, so it has to find its own virtual key."""
    there = {"cwd": tool.parent, "env": env, "text": True}
    assert subprocess.check_output([tool, "demo"], **there).endswith("\nverified\n")
    no_compiler = there | {"env": env | {"PATH": str(tool.parent)}}
    listed = subprocess.check_output([tool, "run", "--", tool, "list"], **no_compiler)
    assert listed.startswith("/dev/hidraw0")
    command = [tool, "site", "--port=0", "--no-open", "--no-uhid", "--virtual"]
    with in_background(command, stdout=subprocess.PIPE, **there) as site:
        address = site.stdout.readline().split()[4].rstrip(".")
        for path in "/", "/static/site.js", "/api/state":
            assert build_opener(ProxyHandler({})).open(address + path).status == 200
        key = Path(env["XDG_STATE_HOME"], "nestkey", "key.sock")
        selftest = [tool, "selftest", "hybrid", "--rounds=1", "--key", key]
        assert subprocess.check_output(selftest, **there).count("verified") == 3
    assert site.returncode == 0
    assert not {"unicorn", "dev"} & installed(tool.parents[1])


def test_the_python_example_and_the_tool_work_from_the_wheels_with_no_rust(built, bare, tmp_path):
    printed = examples.run("Python", tmp_path, bare | {"PACKAGES": str(built)})
    assert "\nverified\n" in printed and "1 passed" in printed
    check_the_tool(tmp_path / ".venv" / "bin" / "nestkey", bare)


def test_the_go_example_works_from_the_packages(built, bare, tmp_path, go):
    assert "\nPASS\n" in examples.run("Go", tmp_path, bare | {"PACKAGES": str(built)})


def test_the_wheels_share_no_file_and_neither_needs_the_other(built):
    tool, verifier = (ZipFile(path) for path in sorted(built.glob("*.whl")))
    assert not set(tool.namelist()) & set(verifier.namelist())
    for name in "__init__.py", "webauthn.py":
        assert tool.read(f"nestkey/verifier/{name}") == verifier.read(f"nestkey_verifier/{name}")
    described = []
    for wheel in tool, verifier:
        [name] = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        assert b"Requires-Dist: nestkey" not in wheel.read(name)
        described.append(re.search(rb"^Version: .*", wheel.read(name), re.MULTILINE)[0])
    assert described[0] == described[1]


def test_the_wheels_tag_is_the_newest_glibc_that_it_needs(built, virtual_key_binary, tmp_path):
    [wheel] = built.glob("nestkey-*.whl")
    library = ZipFile(wheel).extract("nestkey/preload/hidraw.so", tmp_path)
    symbols = subprocess.check_output(["objdump", "-p", virtual_key_binary, library], text=True)
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    assert wheel.name.endswith(f"-py3-none-manylinux_2_{newest}_{os.uname().machine}.whl")


def test_from_a_git_url_with_rust_the_tool_has_its_virtual_key(
    url, bare, tmp_path, virtual_key_binary
):
    # Others' crates are compiled already. Ours are built anew, from pip's clone.
    target = tmp_path / "target"
    for part in ".fingerprint", "build", "deps":
        shutil.copytree(virtual_key_binary.parent / part, target / "release" / part)
    rust = {"PATH": os.environ["PATH"], "CARGO_TARGET_DIR": str(target)}
    check_the_tool(install(tmp_path, url, bare | rust) / "nestkey", bare)


def test_with_a_rust_that_cannot_build_the_key_the_wheel_is_for_any_platform(url, bare, tmp_path):
    Path(bare["PATH"], "cargo").symlink_to(shutil.which("false"))
    pip = [sys.executable, "-m", "pip", "--quiet", "wheel", "--no-deps", url]
    subprocess.check_call(pip, cwd=tmp_path, env=bare)
    [wheel] = tmp_path.glob("nestkey-*-py3-none-any.whl")
    assert not any("nestkey-virtual" in name for name in ZipFile(wheel).namelist())


def test_from_source_without_rust_only_the_virtual_key_is_missing(url, bare, tmp_path):
    tool = install(tmp_path, url, bare) / "nestkey"
    [wheel] = tmp_path.glob("lib/*/site-packages/nestkey-*/WHEEL")
    assert "Tag: py3-none-any" in wheel.read_text("utf-8")
    for arguments, status, words in (
        (["demo"], Status.MISSING_TOOL, "nestkey-virtual was not found"),
        (["flash", "nestkey-nrf52840dk.hex"], Status.BAD_FILE, "No such file"),
    ):
        ended = subprocess.run([tool, *arguments], cwd=tmp_path, env=bare, capture_output=True)
        assert ended.returncode == status and words in ended.stderr.decode()


def test_the_verifier_installs_alone_from_a_git_url(url, bare, tmp_path):
    python = install(tmp_path, f"{url}#subdirectory=tools/verifier", bare) / "python"
    assert not {"nestkey", "flask", "typer", "rich", "webauthn"} & installed(tmp_path)
    examples.write("Adding the hybrid to a site", tmp_path, "hybrid-format.md")
    program = "from server import server; print(server.allowed_algorithms[0].alg)"
    assert subprocess.check_output([python, "-c", program], cwd=tmp_path, env=bare) == b"-65687\n"
