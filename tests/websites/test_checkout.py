"""What the packages for websites must not cost the rest of the checkout."""

import subprocess

import pytest

from dev import build, checks
from dev.checkout import FIRMWARE, ROOT
from nestkey.errors import Failure


def test_only_the_webassembly_has_the_feature_that_gives_seeds_away():
    """Cargo unifies features among the packages of one command, and each build names just one."""

    def has_it(workspace, package):
        tree = ["cargo", "tree", "--locked", "--target=all", "--format={f}", "--package", package]
        return b"unstable-test-key" in subprocess.check_output(tree, cwd=workspace)

    assert has_it(ROOT, "nestkey-wasm")
    assert not has_it(ROOT, "nestkey-virtual")
    assert not any(has_it(FIRMWARE, package) for package in build.PACKAGES)


@pytest.fixture
def bare(monkeypatch, tmp_path):
    """No program is installed, and every command passes."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(checks, "_skipped", [])
    monkeypatch.setattr(checks.checkout, "ensure_target", lambda _: None)
    monkeypatch.setattr(checks.licences, "inventory", checks.licences.INVENTORY.read_text)
    monkeypatch.setattr(checks, "_call", lambda *_: None)


def test_the_checks_end_by_saying_what_they_skipped(bare, monkeypatch, capsys):
    monkeypatch.delenv("CI", raising=False)
    checks.run([checks.Stage.PYTHON, checks.Stage.LINT])
    printed = capsys.readouterr().out
    assert set(printed.splitlines()[-5:]) == {
        "Skipped the tests of the Go module: go is not installed.",
        "Skipped the tests of the npm package: npm is not installed.",
        "Skipped gofmt and go vet: go is not installed.",
        "Skipped Biome and tsc: npm is not installed.",
        "Skipped the check of licences and sources: cargo-deny is not installed.",
    }
    assert "$ go" not in printed and "$ npm" not in printed


def test_ci_skips_nothing(bare, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(Failure, match="go is not installed, and CI needs it"):
        checks.run([checks.Stage.PYTHON])
