"""What is left in RAM, the FPU and flash once the shipped image has finished with a secret."""

from hashlib import sha256, sha512, shake_256

import pytest
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID

from nestkey.ceremonies.client import descriptor, log_in, register
from nestkey.emulator.cpu import RAM_START
from nestkey.emulator.cycles import SP
from nestkey.emulator.image import readable
from rig import (
    ERR,
    HYBRID_87,
    PERMISSION,
    PIN,
    RK,
    STORE,
    Raw,
    connect,
    each_algorithm,
    login_request,
    manager,
    refused,
    token,
    verified_passkey,
)

MASTER, PIN_RECORD, FIRST_PASSKEY = 1, 2, 64
#: Interrupts go on using this much below an idle thread's stack.
INTERRUPT_ROOM = 1024


def record(key, number):
    """A record's value from flash, behind its version. docs/store.md has the layout."""
    pages = range(STORE.start + 2 * 4096, STORE.stop, 4096)
    cells = (key.flash[page + 16 + 408 * it :][:408] for page in pages for it in range(10))
    [cell] = (
        it for it in cells if it[:4] == b"\xff" * 4 and it[16:18] == number.to_bytes(2, "little")
    )
    return bytes(cell[25 : 24 + int.from_bytes(cell[18:20], "little")])


def signing_secrets(algorithm, seed):
    def p256(seed):
        scalar = sha256(b"nestkey-v1-P256-secret" + seed + b"\0").digest()
        return [seed, scalar, scalar[::-1]]

    def ml_dsa(seed):
        shape = {"44": b"\4\4", "65": b"\6\5", "87": b"\x08\7"}[algorithm.name[-2:]]
        return [seed, shake_256(seed + shape).digest(128)[32:]]

    if algorithm.family == "classical":
        return [*p256(seed), sha512(seed).digest()]
    if algorithm.family == "post-quantum":
        return ml_dsa(seed)
    label = f"nestkey-hybrid-v1-P256-ML-DSA-{algorithm.name[-2:]}".encode()
    inner, outer = (sha256(label + half + seed).digest() for half in (b"inner", b"outer"))
    return [seed, *p256(inner), *ml_dsa(outer)]


def found(secrets, memory):
    pieces = (it[at : at + 8] for it in secrets for at in range(0, len(it) - 7, 4))
    return any(piece in memory for piece in pieces)


def check_clean(key, secrets):
    """Masks and rejected candidates live only in the stack and the message buffer, so those must
    be zero throughout. The named secrets must not be anywhere."""
    key.wait(20)
    while key.chip.nvic.active:
        key.wait(0.01)
    symbols = key.images[0].symbols
    [buffer] = (symbols[it] for it in symbols if readable(it).endswith("link::BUFFER"))
    assert not any(key.chip.cpu.read(buffer.start, len(buffer))[:7609])
    assert not any(key.ram[: key.chip.cpu.get(SP) - RAM_START - INTERRUPT_ROOM])
    assert not any(key.chip.cpu.fpu_registers)
    assert not found(secrets, key.ram)


@each_algorithm
def test_no_secret_outlives_a_command_a_cancel_or_an_error(key, ctap, algorithm):
    credential, _ = register(ctap, algorithm, options=RK)
    secrets = [*signing_secrets(algorithm, record(key, FIRST_PASSKEY)[-32:]), record(key, MASTER)]
    check_clean(key, secrets)
    plain, _ = register(ctap, algorithm)
    check_clean(key, secrets)
    for it in credential, plain:
        log_in(ctap, it)
        check_clean(key, secrets)
    with refused(ERR.CREDENTIAL_EXCLUDED):
        register(ctap, algorithm, exclude_list=[descriptor(plain)])
    check_clean(key, secrets)

    key.auto_touch = False
    raw = Raw(ctap.device)
    for wait_ms, end in (
        (12, CTAPHID.CANCEL),
        (40, CTAPHID.CANCEL),
        (900, CTAPHID.INIT),
        (900, None),
    ):
        raw.send(CTAPHID.CBOR, login_request(credential))
        key.wait(wait_ms)
        assert found(secrets, key.ram)  # The search can find them.
        raw.send(end, bytes(8 * (end == CTAPHID.INIT))) if end else key.bus_reset()
        key.wait(100)
        check_clean(key, secrets)


def test_a_response_that_the_host_never_reads_is_wiped(key, ctap):
    credential, _ = register(ctap, HYBRID_87)
    key.usb.set_reading(False)
    Raw(ctap.device).send(CTAPHID.CBOR, login_request(credential))
    key.wait(2000)
    check_clean(key, [record(key, MASTER)])
    key.usb.set_reading(True)
    key.wait(10)
    log_in(connect(key), credential)


def test_the_pin_and_its_hash_leave_ram(key, ctap):
    secrets = [
        it
        for pin in (PIN, "a longer second")
        for it in (pin.encode(), sha256(pin.encode()).digest())
    ]
    ClientPin(ctap).set_pin(PIN)
    check_clean(key, secrets)
    with refused(ERR.PIN_INVALID):
        token(ctap, PERMISSION.CREDENTIAL_MGMT, pin="a longer second")
    check_clean(key, secrets)
    _, issued = token(ctap, PERMISSION.CREDENTIAL_MGMT)
    check_clean(key, secrets)
    assert found([issued], key.ram)
    ClientPin(ctap).change_pin(PIN, "a longer second")
    check_clean(key, [*secrets, issued])


@pytest.mark.parametrize("change", ["delete", "pin", "reset"])
def test_what_is_deleted_leaves_flash(key, ctap, change):
    ClientPin(ctap).set_pin(PIN)
    credential, _ = verified_passkey(ctap, HYBRID_87)
    seed, pin = record(key, FIRST_PASSKEY)[-32:], record(key, PIN_RECORD)[:48]
    gone = {"delete": [seed], "pin": [pin], "reset": [seed, pin, record(key, MASTER)]}[change]
    assert pin.startswith(sha256(PIN.encode()).digest()[:16])
    if change == "delete":
        manager(ctap).delete_cred(descriptor(credential))
    elif change == "pin":
        ClientPin(ctap).change_pin(PIN, "another")
    else:
        ctap.reset()
    assert not found(gone, key.flash)
    check_clean(key, gone)
