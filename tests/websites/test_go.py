"""The Go module's own tests."""

import subprocess

from dev.checkout import GO


def test_the_hybrid_and_its_adapter(go):
    subprocess.check_call([go, "test", "-count=1", "./hybrid"], cwd=GO)


def test_the_test_key(go, on_path):
    subprocess.check_call([go, "test", "-count=1", "./testkey"], cwd=GO)
