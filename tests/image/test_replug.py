"""What counts as plugging the key in again, on a board that stays powered without its cable."""

import pytest
from fido2 import cbor
from fido2.ctap2 import CredentialManagement
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import EmulatedKey, Reset
from nestkey.emulator.usb import Setup
from rig import ERR, ES256, HYBRID_87, PERMISSION, PIN, RK, Raw, connect, creation, refused, token


def pull_the_cable(key, milliseconds=500):
    key.unplug()
    key.wait(milliseconds)
    key.plug()


def restart(reason):
    def restart(key):
        key.chip.request_reset(reason)
        key.wait(1)

    return restart


def crash(key):
    key.chip.cpu.jump(0x3000_0000)
    assert key.wait_until(lambda: key.usb.identity is None, 2000)


def suspend(key):
    key.usb.suspend()
    key.wait(1000)
    key.usb.resume()


def guess(ctap, status):
    with refused(status):
        token(ctap, PERMISSION.CREDENTIAL_MGMT, pin="wrong")


def each(events):
    return pytest.mark.parametrize("event", events.values(), ids=events)


@pytest.fixture
def key(image):
    return EmulatedKey(image, hard_faults=True)


@each(
    {
        "cable": pull_the_cable,
        "cable, for a moment": lambda key: pull_the_cable(key, 0),
        "cable, for longer than the window": lambda key: pull_the_cable(key, 11_000),
        "reset pin": restart(Reset.PIN),
        "power": EmulatedKey.power_cycle,
    }
)
def test_a_replug_lifts_the_pin_block_and_opens_the_reset_window(key, ctap, event):
    ClientPin(ctap).set_pin(PIN)
    for status in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED:
        guess(ctap, status)
    key.wait(10_000)
    event(key)
    ctap = connect(key)
    token(ctap, PERMISSION.CREDENTIAL_MGMT)
    ctap.reset()
    key.wait(10_000)
    with refused(ERR.NOT_ALLOWED):
        ctap.reset()
    log_in(ctap, register(ctap, ES256)[0])


def test_a_replug_forgets_the_token(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    granted = token(ctap, PERMISSION.CREDENTIAL_MGMT)
    CredentialManagement(ctap, *granted).get_metadata()
    pull_the_cable(key)
    with refused(ERR.PIN_AUTH_INVALID):
        CredentialManagement(connect(key), *granted).get_metadata()


@each(
    {
        "crash": crash,
        "software reset": restart(Reset.SOFTWARE),
        "lockup": restart(Reset.LOCKUP),
        "bus reset": EmulatedKey.bus_reset,
        "suspend": suspend,
    }
)
def test_nothing_else_gives_more_guesses_or_opens_the_reset_window(key, ctap, event):
    ClientPin(ctap).set_pin(PIN)
    key.wait(10_000)
    for status in ERR.PIN_INVALID, ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED, ERR.PIN_AUTH_BLOCKED:
        guess(ctap, status)
        event(key)
        ctap = connect(key)
    assert ClientPin(ctap).get_pin_retries() == (5, True)
    with refused(ERR.NOT_ALLOWED):
        ctap.reset()
    pull_the_cable(key)
    token(connect(key), PERMISSION.CREDENTIAL_MGMT)


def test_the_watchdog_loses_the_count_so_the_pin_waits_for_a_replug(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    for reason in Reset.WATCHDOG, Reset.SOFTWARE:
        restart(reason)(key)
        ctap = connect(key)
        assert ClientPin(ctap).get_pin_retries() == (8, True)
        with refused(ERR.NOT_ALLOWED):
            ctap.reset()
    pull_the_cable(key, 0)
    token(connect(key), PERMISSION.CREDENTIAL_MGMT)


def test_a_guess_counts_even_if_the_key_resets_before_it_answers(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    for _ in range(3):
        key.chip.flash.watchers.append(lambda _: key.chip.request_reset(Reset.SOFTWARE))
        with pytest.raises(ConnectionResetError):
            token(ctap, PERMISSION.CREDENTIAL_MGMT, pin="wrong")
        key.chip.flash.watchers.pop()
        ctap = connect(key)
    guess(ctap, ERR.PIN_AUTH_BLOCKED)


def test_a_first_boot_resets_itself_and_still_counts_as_plugging_in(key, ctap):
    assert key.chip.resets[-1][1] == Reset.SOFTWARE
    ctap.reset()


def test_the_reset_window_waits_for_the_cable(key):
    key.unplug()
    key.wait(20_000)
    assert key.chip.debug_port_is_open
    key.plug()
    connect(key).reset()


def test_a_replug_is_noticed_in_the_middle_of_a_control_transfer(key, ctap):
    key.wait(10_000)
    key.usb.abandon(Setup(0x21, 9, 0x200, 0, 8))
    key.wait(5)
    pull_the_cable(key, 100)
    connect(key).reset()


@pytest.mark.parametrize("moment", ["before the press", "in a flash write"])
def test_pulling_the_cable_ends_a_command_and_tears_no_write(key, ctap, moment):
    credential, _ = register(ctap, ES256, options=RK)
    room, operations = ctap.get_info().remaining_disc_creds, key.chip.flash.operations
    writes = len(operations)
    key.auto_touch = stores = moment == "in a flash write"
    request = creation(HYBRID_87.cose) | {2: {"id": "other.example"}, 7: RK}
    Raw(ctap.device).send(CTAPHID.CBOR, b"\x01" + cbor.encode(request))
    assert key.wait_until(lambda: len(operations) > writes + 8 if stores else key.wants_touch, 5000)
    resets = len(key.chip.resets)
    key.unplug()
    assert key.wait_until(lambda: len(key.chip.resets) > resets, 100)
    key.plug()
    key.auto_touch = True
    ctap = connect(key)
    assert ctap.get_info().remaining_disc_creds == room - stores
    log_in(ctap, credential, discover=True)
