"""The app on a kernel whose storage and noise are slow. All times are modelled."""

import pytest
from fido2 import cbor
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID

import first_release
from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import CYCLES_PER_MS, PowerCut
from nestkey.emulator.tock import TockKey
from nestkey.emulator.tock.storage import WRITE_MS
from rig import (
    ERR,
    ES256,
    PIN,
    RK,
    Raw,
    connect,
    creation,
    manager,
    refused,
    replug,
    verified_passkey,
)
from silences import check_silences

#: Noise can be this slow on the real kernel: 512 bytes in over 60 ms.
SLOW_US_PER_BYTE = 125


@pytest.fixture(scope="module")
def full(tab):
    """The first release's 500 passkeys, once this app has taken them over."""
    storage, newest = first_release.full_tock_storage()
    key = TockKey(tab, storage=storage)
    assert connect(key).info.remaining_disc_creds == 0
    return key, newest


def check_start(key):
    """The host opens the key at once, and is kept waiting no longer than in any command."""
    assert next(it.cycle for it in key.reports if it.from_key) / CYCLES_PER_MS < 100 + WRITE_MS
    check_silences(key)


@pytest.mark.parametrize("pace", [30, SLOW_US_PER_BYTE])
def test_with_500_passkeys_get_info_is_answered_within_a_second_of_starting(tab, full, pace):
    key = TockKey(tab, storage=full[0].storage.memory)
    key.rng.microseconds_per_byte = pace
    info = connect(key).info
    assert key.milliseconds < 1000 and info.remaining_disc_creds == 0 and info.enc_cred_store_state
    check_start(key)


def test_keepalives_go_on_through_every_scan_of_500_passkeys(tab, full):
    key = TockKey(tab, storage=full[0].storage.memory)
    ctap = connect(key)
    assert log_in(ctap, full[1], discover=True).number_of_credentials == 500
    ClientPin(ctap).set_pin(PIN)
    with refused(ERR.KEY_STORE_FULL):
        verified_passkey(ctap, ES256, {"id": b"one more"})
    assert len(manager(ctap).enumerate_rps()) == 1
    check_silences(key)


def test_keepalives_go_on_while_the_first_releases_store_is_taken_over(full):
    check_start(full[0])


def test_keepalives_go_on_while_a_reset_that_was_cut_is_finished(tab, key, ctap):
    for number in range(4):
        register(ctap, ES256, user={"id": bytes([number])}, options=RK)
    ctap = replug(key)
    key.storage.cut_after(3)
    with pytest.raises(PowerCut):
        ctap.reset()
    key = TockKey(tab, storage=key.storage.memory)
    assert connect(key).info.remaining_disc_creds == 500 and len(key.storage.rewrites) > 8
    check_start(key)


@pytest.mark.parametrize("pace", [SLOW_US_PER_BYTE, 3_000])
def test_slow_noise_is_waited_for_with_keepalives(key, pace):
    key.rng.microseconds_per_byte = pace
    ctap = connect(key)
    log_in(ctap, register(ctap, ES256, options=RK)[0])
    check_silences(key)


def test_a_wait_for_noise_can_be_cancelled_and_the_next_credential_is_made(key, ctap):
    key.rng.microseconds_per_byte = 4_000
    raw = Raw(ctap.device)
    raw.send(CTAPHID.CBOR, b"\x01" + cbor.encode(creation(ES256.cose)))
    key.wait(500)
    began = key.milliseconds
    raw.send(CTAPHID.CANCEL)
    assert raw.receive() == (CTAPHID.CBOR, bytes([ERR.KEEPALIVE_CANCEL]))
    assert key.milliseconds - began < 50
    # The kernel still owes the upcall of the slow request, which must not pass for the next one's.
    log_in(ctap, register(ctap, ES256)[0])


def test_noise_that_stops_for_a_minute_costs_no_login_and_is_used_once_it_is_back(key, ctap):
    credential, _ = register(ctap, ES256)
    key.rng.microseconds_per_byte = 120_000
    with refused(0xE3):
        register(ctap, ES256)
    log_in(ctap, credential)
    key.rng.microseconds_per_byte = 30
    key.wait(32_000)
    log_in(ctap, register(ctap, ES256)[0])
    check_silences(key)
