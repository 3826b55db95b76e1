"""What every test may ask for: the image that users flash, and the virtual key."""

import os

import pytest

from dev import build
from nestkey.emulator import EmulatedKey
from rig import connect


@pytest.fixture(scope="session")
def image():
    return build.build("nrf52840dk")


@pytest.fixture(scope="session")
def tab():
    return build.build("nrf52840dk-tock")


@pytest.fixture(scope="session")
def virtual_key_binary():
    return build.virtual_key()


@pytest.fixture
def folder(tmp_path_factory):
    """Short enough for a socket's path."""
    return tmp_path_factory.mktemp("k")


@pytest.fixture
def key(image):
    """The emulated image, unless a folder's tests have another kind of key."""
    return EmulatedKey(image)


@pytest.fixture
def ctap(key):
    return connect(key)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_a_skip_in_ci((yield))


def fail_a_skip_in_ci(report):
    """CI installs every client and tool, so a skip there means that something went untested."""
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report
