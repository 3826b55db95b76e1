"""The crates as their users get them: from a git repository, with no checkout around them."""

import os
import subprocess

import pytest

from dev.checkout import BUILD, copy_to


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that changes count before their commit."""
    folder = tmp_path_factory.mktemp("repository")
    copy_to(folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ["init"], ["add", "--all", "--force"], ["commit", "--no-gpg-sign", "-mAll"]:
        subprocess.run([*git, *step], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def output(tmp_path_factory):
    """Cargo's target folder, which outlasts the tests so that other people's crates compile once.

    It has a new name each time. Cargo keeps a registry of the packages in it, and would take those
    of an earlier run, with the same address and version, to be the same.
    """
    (BUILD / "library").mkdir(parents=True, exist_ok=True)
    link = tmp_path_factory.mktemp("cargo") / "target"
    link.symlink_to(BUILD / "library")
    return link


@pytest.fixture(scope="session")
def cargo(output):
    def run(folder, *arguments):
        own = {"CARGO_TARGET_DIR": str(output), "CARGO_PROFILE_DEV_DEBUG": "0"}
        subprocess.run(["cargo", *arguments], cwd=folder, env=os.environ | own, check=True)

    return run
