"""python-fido2's own device tests, unmodified, from its source package."""

import os
import subprocess
import sys
import tarfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

from dev.checkout import BUILD


def test_its_device_tests_pass(virtual_key_binary, tmp_path_factory):
    folder, release = tmp_path_factory.mktemp("k"), version("fido2")
    archive = BUILD / f"fido2-{release}.tar.gz"
    if not archive.exists():
        options = ["--quiet", "--no-deps", "--no-binary=fido2", f"--dest={BUILD}"]
        subprocess.check_call(
            [sys.executable, "-m", "pip", "download", *options, f"fido2=={release}"]
        )
    with tarfile.open(archive) as source:
        for member in source:
            if (
                member.isfile()
                and member.name.startswith(f"fido2-{release}/tests/")
                and ".." not in member.name
            ):
                source.extract(member, folder)

    variables = {
        "VIRTUAL_KEY": str(virtual_key_binary),
        "VIRTUAL_KEY_FOLDER": str(folder),
        "PYTHONPATH": str(Path(__file__).parents[1] / "support"),
    }
    # test_set_and_reset expects one vendor's behaviour.
    options = [
        "-p",
        "fido2_plugin",
        "-k",
        "not test_set_and_reset",
        "-qrs",
        "--junit-xml=report.xml",
    ]
    root = folder / f"fido2-{release}"
    subprocess.check_call(
        [sys.executable, "-m", "pytest", *options, "tests/device"],
        cwd=root,
        env=os.environ | variables,
    )
    cases = ElementTree.parse(root / "report.xml").iter("testcase")
    skipped = Counter(case.find("skipped") is not None for case in cases)
    assert skipped[False] >= 66
