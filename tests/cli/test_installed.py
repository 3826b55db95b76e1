"""The package and the virtual key, installed outside the checkout."""

import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from dev.checkout import HOST_OUTPUT, ROOT, copy_to


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files, so that what is not committed yet is tested too."""
    copy = tmp_path_factory.mktemp("source")
    copy_to(copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "All"]:
        subprocess.check_call([*git, *command])
    return copy


@pytest.fixture(scope="module")
def installed_key(tmp_path_factory):
    root = tmp_path_factory.mktemp("cargo")
    options = ["--quiet", "--locked", "--root", root, "--target-dir", HOST_OUTPUT]
    subprocess.check_call(["cargo", "install", *options, "--path", ROOT / "tools" / "virtual-key"])
    return root / "bin" / "nestkey-virtual"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_tool_the_verifier_and_the_site_work_with_no_emulator(
    source, installed_key, tmp_path, origin
):
    pip, wanted = [sys.executable, "-m", "pip", "--quiet"], f"git+{source.as_uri()}"
    if origin == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source])
        [wanted] = tmp_path.glob("*.whl")
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", tmp_path])
    python, tool = tmp_path / "bin" / "python", tmp_path / "bin" / "nestkey"
    locked = ["--no-compile", "-c", ROOT / "requirements.lock"]
    subprocess.check_call([*pip, "--python", python, "install", *locked, wanted])
    assert not list(tmp_path.glob("lib/*/site-packages/unicorn"))
    assert not list(tmp_path.glob("lib/*/site-packages/dev"))

    command = [tool, "site", "--port=0", "--no-open", "--no-uhid", "--virtual-key", installed_key]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as site:
        try:
            url = site.stdout.readline().split()[4].rstrip(".")
            for path in "/", "/static/site.js", "/api/state":
                assert build_opener(ProxyHandler({})).open(url + path).status == 200
            selftest = [tool, "selftest", "hybrid", "--rounds=1"]
            assert subprocess.check_output(selftest, cwd=tmp_path).count(b"verified") == 3
        finally:
            site.terminate()
    flashing = subprocess.run(
        [tool, "flash", "nestkey-nrf52840dk.hex"], cwd=tmp_path, capture_output=True
    )
    assert b"No such file" in flashing.stderr
