"""The image as a USB device: chapter 9 of USB 2.0, the controller's errata, and suspend."""

import random
import struct

import pytest
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import CYCLES_PER_MS
from nestkey.emulator.usb import Setup
from rig import ERR, ES256, HYBRID_87, Raw, connect, login_request

DEVICE, INTERFACE, ENDPOINT, OTHER, CLASS, VENDOR, IN = 0, 1, 2, 3, 0x20, 0x40, 0x80
GET_STATUS, CLEAR_FEATURE, SET_FEATURE, GET_DESCRIPTOR, SET_DESCRIPTOR = 0, 1, 3, 6, 7
GET_CONFIGURATION, SET_CONFIGURATION, GET_INTERFACE, SET_INTERFACE, SYNCH_FRAME = range(8, 13)
REPORTS_OUT, REPORTS_IN = 0x01, 0x81
STALL = None


def descriptor(kind, index=0, length=255):
    return Setup(IN, GET_DESCRIPTOR, kind << 8 | index, 0, length)


def status(recipient, target=0):
    return Setup(IN | recipient, GET_STATUS, 0, target, 2)


def configure(value):
    return Setup(DEVICE, SET_CONFIGURATION, value)


def echoes(device, length=8):
    data = random.Random(length).randbytes(length)
    return device.ping(data) == data


def start_echo(key, data):
    """Runs until the first report of a PING's response has come."""
    raw = Raw(key.device())
    key.reports.clear()
    raw.send(CTAPHID.PING, data)
    assert key.wait_until(lambda: key.reports and key.reports[-1].from_key, 1000)
    return raw


@pytest.fixture(autouse=True)
def never_resets(key):
    key.enumerate()
    resets = len(key.chip.resets)
    yield
    assert len(key.chip.resets) == resets


# Chapter 9.


def test_the_descriptors_agree_and_are_cut_to_the_length_asked(key):
    device, configuration = key.control(descriptor(1)), key.control(descriptor(2))
    assert struct.unpack("<BBH3xB9xB", device) == (18, 1, 0x200, 64, 1)
    total, interfaces, value, attributes, power = struct.unpack_from("<2xHBBxBB", configuration)
    assert (total, interfaces, value, attributes) == (len(configuration), 1, 1, 0x80)
    assert 2 * power <= 100
    assert key.control(descriptor(3)) == b"\x04\x03\x09\x04"
    for index in device[14:16]:
        text = key.control(descriptor(3, index))
        assert text[:2] == bytes([len(text), 3])
    for kind, whole in (1, device), (2, configuration):
        for length in 1, 8, 9, len(whole), 64, 0xFFFF:
            assert key.control(descriptor(kind, length=length)) == whole[:length]


def test_a_read_of_no_bytes_ends(key):
    assert key.control(descriptor(1, length=0)) == b""
    assert key.control(descriptor(3, 9, length=0)) is STALL


REFUSED = {
    "device qualifier": descriptor(6, length=10),
    "other speed configuration": descriptor(7),
    "BOS": descriptor(15),
    "an interface's descriptor alone": descriptor(4),
    "a second configuration's descriptor": descriptor(2, 1),
    "a string that is not there": descriptor(3, 0xEE),
    "a second configuration": configure(2),
    "set descriptor": Setup(DEVICE, SET_DESCRIPTOR, 0x100, 0, 18),
    "remote wakeup": Setup(DEVICE, SET_FEATURE, 1),
    "test mode": Setup(DEVICE, SET_FEATURE, 2, 0x400),
    "a second interface": status(INTERFACE, 1),
    "interface 256": Setup(INTERFACE, SET_INTERFACE, 0, 256),
    "an alternate setting": Setup(INTERFACE, SET_INTERFACE, 1),
    "alternate setting 256": Setup(INTERFACE, SET_INTERFACE, 256),
    "the status of endpoint 2": status(ENDPOINT, 0x82),
    "the status of endpoint 15": status(ENDPOINT, 0x8F),
    "halting endpoint 9": Setup(ENDPOINT, SET_FEATURE, 0, 9),
    "halting the control endpoint": Setup(ENDPOINT, SET_FEATURE, 0, 0),
    "an endpoint's unknown feature": Setup(ENDPOINT, CLEAR_FEATURE, 1, REPORTS_IN),
    "synch frame": Setup(IN | ENDPOINT, SYNCH_FRAME, 0, REPORTS_IN, 2),
    "another recipient": status(OTHER),
    "a vendor's request": Setup(IN | VENDOR, 1, 0, 0, 8),
    "a long write": Setup(CLASS | INTERFACE, 9, 0x200, 0, 65),
}


def test_requests_for_what_the_key_lacks_are_stalled_and_change_nothing(key, ctap):
    assert [name for name, setup in REFUSED.items() if key.control(setup) is not STALL] == []
    assert key.control(status(DEVICE)) == b"\0\0" and echoes(ctap.device)


def test_the_interface_and_its_endpoints_exist_only_while_configured(key, ctap):
    always = [status(DEVICE), status(ENDPOINT, 0), status(ENDPOINT, 0x80)]
    configured = {
        status(INTERFACE): b"\0\0",
        status(ENDPOINT, REPORTS_IN): b"\0\0",
        status(ENDPOINT, REPORTS_OUT): b"\0\0",
        Setup(IN | INTERFACE, GET_INTERFACE, length=1): b"\0",
        Setup(INTERFACE, SET_INTERFACE): b"",
        Setup(ENDPOINT, CLEAR_FEATURE, 0, REPORTS_IN): b"",
    }
    for value in 0, 1:
        assert key.control(configure(value)) == b""
        assert key.control(Setup(IN, GET_CONFIGURATION, length=1)) == bytes([value])
        assert [key.control(setup) for setup in always] == [b"\0\0"] * 3
        for setup, answer in configured.items():
            assert key.control(setup) == (answer if value else STALL), setup
    assert echoes(ctap.device)


RESTARTS = {
    "SET_CONFIGURATION": lambda _: configure(1),
    "SET_INTERFACE": lambda _: Setup(INTERFACE, SET_INTERFACE),
    "CLEAR_FEATURE": lambda endpoint: Setup(ENDPOINT, CLEAR_FEATURE, 0, endpoint),
}


@pytest.mark.parametrize("name", RESTARTS)
def test_no_report_is_lost_when_the_host_restarts_its_data_toggles(key, name):
    device = key.device()
    for endpoint in REPORTS_IN, REPORTS_OUT:
        for _ in range(2):  # one report each way, so that both toggles are met
            assert key.control(RESTARTS[name](endpoint)) == b""
            assert echoes(device)


@pytest.mark.parametrize("name", RESTARTS)
def test_a_halted_endpoint_says_so_and_works_again_afterwards(key, name):
    device = key.device()
    for endpoint in REPORTS_IN, REPORTS_OUT:
        assert key.control(Setup(ENDPOINT, SET_FEATURE, 0, endpoint)) == b""
        assert key.control(status(ENDPOINT, endpoint)) == b"\1\0"
        assert key.control(status(ENDPOINT, endpoint ^ IN)) == b"\0\0"
        assert key.control(RESTARTS[name](endpoint)) == b""
        assert key.control(status(ENDPOINT, endpoint)) == b"\0\0"
        assert echoes(device, 200)


def test_every_request_is_answered_or_stalled(key):
    chance = random.Random(0)
    kinds = [way | kind | to for way in (0, IN) for kind in (0, CLASS, VENDOR) for to in range(5)]
    for _ in range(1500):
        value, target = chance.choices(
            [0, 0, 1, 2, 8, 0x80, 0x81, 0x88, 0x100, 0x2200, 0xFFFF], k=2
        )
        length = chance.choice([0, 0, 1, 2, 64, 65, 0xFFFF])
        key.control(Setup(chance.choice(kinds), chance.randrange(14), value, target, length))
    key.control(configure(1))
    ctap = connect(key)
    log_in(ctap, register(ctap, ES256)[0])


@pytest.mark.parametrize(
    "setup", [descriptor(1), Setup(CLASS | INTERFACE, 9, 0x200, 0, 8)], ids=["read", "write"]
)
def test_an_abandoned_control_transfer_holds_nothing_up(key, ctap, setup):
    key.usb.abandon(setup)
    slept = key.chip.slept
    key.wait(20)
    assert key.chip.slept > slept + 15 * CYCLES_PER_MS
    log_in(ctap, register(ctap, ES256)[0])
    key.wait(1000)
    assert key.chip.usbd.control.name == "STALL"
    assert key.control(status(DEVICE)) == b"\0\0"


# The controller's quirks.


def test_a_report_that_comes_as_a_dma_ends_is_not_overwritten(key):
    device = key.device()
    key.usb.races_dma = True
    assert echoes(device, 1000)


def test_a_control_transfer_that_ends_during_a_dma_gets_its_status(key):
    raw = start_echo(key, bytes(1000))
    key.usb.races_dma = True
    assert key.control(status(DEVICE)) == b"\0\0"
    assert raw.receive() == (CTAPHID.PING, bytes(1000))


def test_every_dma_has_the_workaround_for_erratum_199(key):
    assert echoes(key.device())
    key.control(REFUSED["set descriptor"])
    key.usb.send(b"")
    key.wait(5)
    assert key.chip.usbd.unguarded_dmas == 0


# Suspend.


def sleep(key, milliseconds, **how):
    key.usb.suspend()
    key.wait(milliseconds)
    key.usb.resume(**how)


@pytest.mark.parametrize("signalled", [True, False], ids=["signalled", "erratum 211"])
def test_the_key_comes_back_from_a_suspend(key, ctap, signalled):
    credential, _ = register(ctap, ES256)
    for milliseconds in 1, 4, 20_000:
        sleep(key, milliseconds, signalled=signalled)
        log_in(ctap, credential)


def test_a_bus_reset_ends_a_suspend(key):
    key.usb.suspend()
    key.wait(100)
    key.bus_reset()
    assert echoes(key.device())


@pytest.mark.parametrize("milliseconds", [20, 490, 3000])
def test_a_suspend_cancels_a_login_and_the_client_is_told(key, ctap, milliseconds):
    credential, registration = register(ctap, HYBRID_87)
    key.auto_touch = False
    raw = Raw(ctap.device)
    raw.send(CTAPHID.CBOR, login_request(credential))
    key.wait(100)
    key.press(after_ms=10)
    sleep(key, milliseconds)
    assert raw.receive() == (CTAPHID.CBOR, bytes([ERR.KEEPALIVE_CANCEL]))
    assert not key.led
    key.wait(100)
    key.auto_touch = True
    assert log_in(ctap, credential).auth_data.counter > registration.auth_data.counter


def test_a_response_that_a_suspend_interrupts_goes_on_after_it(key):
    data = random.Random(0).randbytes(2000)
    raw = start_echo(key, data)
    sleep(key, 2000)
    assert raw.receive() == (CTAPHID.PING, data)


def test_a_suspend_that_is_over_before_the_firmware_hears_of_it_does_no_harm(key):
    device = key.device()
    key.chip.usbd.suspend()  # as if a flash erase had stalled the core all the while
    key.chip.usbd.resume(signalled=True)
    assert echoes(device)


# Long responses.


def test_another_client_is_answered_in_the_middle_of_a_response(key):
    data, nonce = random.Random(1).randbytes(4000), b"12345678"
    start_echo(key, data)
    key.usb.send((b"\xff\xff\xff\xff\x86\x00\x08" + nonce).ljust(64, b"\0"))
    key.wait(100)
    sent = [report.data for report in key.reports if report.from_key]
    (place,) = (number for number, report in enumerate(sent) if report[7:15] == nonce)
    assert place <= 10
    first, *others = sent[:place] + sent[place + 1 :]
    assert (first[7:] + b"".join(report[5:] for report in others))[: len(data)] == data
