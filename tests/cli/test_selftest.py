"""`nestkey selftest`'s walks and report, with the emulated DK as the key and a scripted owner."""

from itertools import count

import pytest

from nestkey.cli import interruptions, replug
from nestkey.cli import key as key_module
from nestkey.device import discovery
from nestkey.emulator import EmulatedKey
from nestkey.errors import Status

QUICK = "selftest", "ES256", "--rounds", 1, "--key", "emulated"


@pytest.fixture
def key(image, monkeypatch):
    key = EmulatedKey(image)

    def descriptor(_):
        if not key.chip.power.has_vbus:
            raise FileNotFoundError
        return key.device().descriptor

    monkeypatch.setattr(discovery, "_descriptor", descriptor)
    monkeypatch.setattr(discovery.hid, "open_connection", lambda _: key.connection())
    monkeypatch.setattr(replug, "REPLUG_SECONDS", 0.3)
    return key


@pytest.fixture
def owner(monkeypatch):
    """Does the given thing when the walk asks for something."""
    return lambda action: monkeypatch.setattr(interruptions, "tell", lambda _: action())


def pull_the_cable(key):
    key.unplug()
    key.wait(100)
    key.plug()


def test_it_walks_the_owner_through_a_replug(key, owner, nestkey):
    owner(lambda: pull_the_cable(key))
    walks = nestkey(*QUICK, "--replug", "--json")["interruptions"]
    assert list(walks) == ["replug"] and walks["replug"]["result"] == "verified"


@pytest.mark.parametrize(
    ("action", "note"),
    [(EmulatedKey.bus_reset, "did not notice"), (EmulatedKey.unplug, "not plugged in again")],
)
def test_a_key_that_misses_the_replug_or_stays_away_fails(key, owner, nestkey, action, note):
    owner(lambda: action(key))
    report = nestkey(*QUICK, "--replug", "--json", status=Status.REFUSED)
    assert note in report["interruptions"]["replug"]["note"]


@pytest.mark.parametrize("fate", ["kept running", "restarted"])
def test_it_walks_the_owner_through_a_suspend(key, owner, nestkey, monkeypatch, fate):
    def sleep():
        key.usb.suspend()
        key.wait(1000)
        key.usb.resume() if fate == "kept running" else key.power_cycle()

    owner(sleep)
    monkeypatch.setattr(interruptions, "_seconds_asleep", count(0, 10).__next__)
    assert f"verified: the key {fate} during a sleep of 10 s" in nestkey(*QUICK, "--suspend")


def test_a_computer_that_stays_awake_is_no_pass(key, nestkey):
    report = nestkey(*QUICK, "--suspend", "--json")
    assert report["interruptions"]["suspend"]["result"] == "not tested"


def test_a_key_that_dies_half_way_still_gets_a_report_to_paste(key, nestkey, monkeypatch):
    monkeypatch.setattr(key_module.Key, "on_keepalive", lambda *_: key.unplug())
    _, report, _ = nestkey(*QUICK, status=Status.NO_KEY).split("```\n")
    for expected in "nrf52840dk", "Host", "Tool", "unplugged or went silent":
        assert expected in report
