"""The owner's NFC switch."""

import socket
from dataclasses import replace

from nestkey.device import vendor
from nestkey.device.virtual import VirtualKey
from nestkey.errors import Status
from rig import connect


def test_nfc_needs_a_pin_and_says_what_a_stranger_could_do(key, nestkey):
    assert nestkey("info", "--json")["nfc"] is False
    output = nestkey("config", "nfc", "on", status=Status.PIN)
    assert "nestkey pin set" in output and "Touch" not in output
    nestkey("pin", "set", typed=["4711", "4711"])
    assert "A tap counts as your presence" in nestkey("config", "nfc", "ON", typed=["4711"])
    key.restart()
    assert connect(key).info.transports == ["usb", "nfc"]
    assert ["NFC", "on"] in map(str.split, nestkey("info").splitlines())
    assert nestkey("config", "nfc", "on", "--json")["nfc"]
    assert nestkey("config", "nfc", "off", "--json", typed=["4711"])["nfc"] is False
    assert connect(key).info.transports == ["usb"]


def test_a_key_without_nfc_is_named_before_the_pin_is_asked_for(pin, nestkey, monkeypatch):
    real = vendor.describe
    for lacks, advice in ({}, "no NFC antenna"), ({"compatibility": None}, "Update the key"):
        monkeypatch.setattr(
            vendor, "describe", lambda it, x=lacks: replace(real(it), nfc=None, **x)
        )
        assert advice in nestkey("config", "nfc", "on", status=Status.REFUSED)
        assert "NFC" not in nestkey("config", "nfc", "off") + nestkey("info")


def test_a_virtual_key_on_a_reader_keeps_nfc_on(virtual_key_binary, state, nestkey):
    with (
        socket.create_server(("127.0.0.1", 0)) as reader,
        VirtualKey(virtual_key_binary, state, "--vpcd", str(reader.getsockname()[1])),
    ):
        assert "--vpcd" in nestkey("config", "nfc", "off", status=Status.REFUSED)
        assert nestkey("info", "--json")["nfc"]
