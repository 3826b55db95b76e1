"""The Tock app from its real bundle, on the model of the system calls."""

import subprocess
import sys
from contextlib import suppress
from itertools import count

import pytest
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2 import LargeBlobs
from fido2.ctap2.pin import ClientPin

from dev.bench.build import routines_elf
from dev.bench.calls import Scheme, message, seed
from dev.checkout import HARD_FLOAT, SOFT_FLOAT
from nestkey import boards
from nestkey.ceremonies.client import log_in, register
from nestkey.emulator import PowerCut
from nestkey.emulator.routine import Routines
from nestkey.emulator.tock import TockKey
from nestkey.emulator.tock.drivers import Alarm
from nestkey.flashing import tock
from rig import (
    ERR,
    ES256,
    PIN,
    RK,
    Salts,
    cancel_a_signature,
    connect,
    each_algorithm,
    every_extension,
    refused,
    replug,
    verified_login,
    verified_passkey,
)
from silences import check_silences


@each_algorithm
def test_a_pin_and_a_passkey_with_every_extension_survive_a_restart(key, ctap, algorithm):
    plain, _ = register(ctap, algorithm)
    ClientPin(ctap).set_pin(PIN)
    credential, made = verified_passkey(ctap, algorithm, extensions=every_extension(Salts(ctap)))
    ctap = replug(key)
    assert (
        verified_login(ctap, credential, discover=True).auth_data.counter > made.auth_data.counter
    )
    log_in(ctap, plain)
    check_silences(key)
    assert key.kernel.peak_ram + 512 <= len(key.kernel.bundle.ram) - 1024 <= 65_536 - 1024


def test_blobs_u2f_and_reset_work(key, ctap):
    credential, _ = register(ctap, ES256, options=RK)
    LargeBlobs(ctap).write_blob_array([{1: bytes(1000)}])
    with pytest.raises(ApduError):
        Ctap1(ctap.device).register(bytes(32), bytes(32))
    key.wait(200)
    Ctap1(ctap.device).register(bytes(32), bytes(32)).verify(bytes(32), bytes(32))
    ctap = replug(key)
    assert LargeBlobs(ctap).read_blob_array() == [{1: bytes(1000)}]
    first = len(key.reports)
    ctap.reset()
    del key.reports[:first]
    check_silences(key)
    with refused(ERR.NO_CREDENTIALS):
        log_in(ctap, credential)


def test_a_cancel_ends_a_signature(key, ctap):
    assert cancel_a_signature(key, ctap, after_ms=50) < 30


def test_the_wait_for_a_touch_ends_after_30_seconds_across_the_alarms_wrap(tab):
    key = TockKey(tab, alarm_start=(1 << 32) - 15 * Alarm.HERTZ, auto_touch=False)
    ctap, began = connect(key), key.milliseconds
    key.press(hold_ms=60_000)  # It is down before the prompt, so it approves nothing.
    with refused(ERR.USER_ACTION_TIMEOUT):
        ctap.selection()
    assert began < 15_000 and 30_000 <= key.milliseconds - began < 30_100
    check_silences(key)


def test_a_power_cut_in_any_rewrite_loses_nothing_acknowledged(tab, key, ctap):
    ClientPin(ctap).set_pin(PIN)
    kept, made = verified_passkey(ctap, ES256)
    for cut in count():
        cut_key = TockKey(tab, storage=key.storage.memory)
        ctap = connect(cut_key)
        cut_key.storage.cut_after(cut, seed=cut)
        with suppress(PowerCut):
            verified_passkey(ctap, ES256, {"id": b"second"})
            break
        cut_key.storage.cut_after(cut % 3, seed=cut + 100)
        with suppress(PowerCut):
            replug(cut_key)
        cut_key.storage.cut_after(None)
        ctap = replug(cut_key)
        assert ctap.info.remaining_disc_creds in (498, 499)
        assert verified_login(ctap, kept).auth_data.counter > made.auth_data.counter
    assert cut == 8


@pytest.mark.parametrize(
    ("driver", "name"),
    {
        "Alarm": "alarm",
        "Led": "LED",
        "Button": "button",
        "Rng": "RNG",
        "Hid": "HID",
        "Storage": "storage",
    }.items(),
)
def test_a_missing_driver_is_named_and_storage_is_left_alone(tab, driver, name):
    key = TockKey(tab, without=[driver], auto_touch=False)
    assert key.wait_until(lambda: key.kernel.exit, 10_000)
    assert f"{name} driver" in key.console.text and key.storage.rewrites == []
    assert (len(key.led_changes) > 20) == (driver not in ("Alarm", "Led"))


def test_a_stuck_noise_source_makes_no_credential(key, ctap):
    key.rng.is_stuck = True
    with refused(0xE3):
        register(ctap, ES256)


def test_signing_with_no_fpu_takes_at_most_15_percent_longer():
    schemes = (
        Scheme(Routines(routines_elf(it)), 87, hybrid=True) for it in (HARD_FLOAT, SOFT_FLOAT)
    )
    hard, soft = (sum(it.sign(seed(i), message(i))[1].cycles for i in range(8)) for it in schemes)
    assert soft <= 1.15 * hard


def test_tockloader_installs_the_bundle(tab, key, tmp_path):
    tockloader = [sys.executable, "-m", "tockloader.main"]
    shown = subprocess.check_output([*tockloader, "inspect-tab", tab], input="0\n", text=True)
    assert "nestkey" in shown and "65536" in shown
    # A file stands in for the board.
    flash = tmp_path / "flash.bin"
    flash.write_bytes(b"\xff" * (1 << 20))
    arguments = tock.arguments(boards.load("nrf52840dk-tock"), tab, "1")
    arguments[arguments.index("--jlink")] = f"--flash-file={flash}"
    subprocess.check_call([*tockloader, *arguments])
    bundle = key.kernel.bundle
    code = bundle.contents[bundle.code - bundle.flash.start :][:100_000]
    assert flash.read_bytes()[bundle.code :].startswith(code)
