"""Branches, addresses and divisions of the shipped image, compared across different secrets."""

import os
from dataclasses import replace
from functools import partial
from hashlib import sha256

import pytest
from fido2 import cbor
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID

import backup_format
import backups
from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import RP_ID, log_in, register
from nestkey.device.backup import Subcommand
from nestkey.emulator import EmulatedKey
from nestkey.emulator.tock import TockKey
from nestkey.emulator.trace import Tracer
from rig import ES256, PERMISSION, PIN, SILENT, connect, flipped, replug, token

#: The commonest length of an ECDSA signature. It is public, and moves what comes after it.
USUAL_DER_LEN = 71
#: The functions whose traces may differ from key to key. docs/security.md says why that is safe.
COPIES = ("memcpy", "memmove")
PUBLIC_DER = ("der::", *COPIES)
SAMPLERS = ("keep_triples_below_q", "keep_half_bytes_below", "next_byte_up_to")
#: The samplers call these with lengths that follow what they discard.
FOR_SAMPLERS = ("Sponge::squeeze", "nestkey_keccak_read", "nestkey_mldsa_count_clear")
ML_DSA = (*SAMPLERS, *FOR_SAMPLERS, "encode::pack_hint")
ALLOWED = {
    "Ed25519": (),
    "ES256": PUBLIC_DER,
    **{f"ML-DSA-{level}": ML_DSA for level in (44, 65, 87)},
    "hybrid-44": (*PUBLIC_DER, *ML_DSA),
}
#: A command's work on secrets lies between the first and the last step of one of these.
CRYPTOGRAPHY = ("sha2::", "nestkey_wipe", "nestkey_ecc", "nestkey_mldsa", "nestkey_keccak")
#: It waits for the noise source and for flash, for as long as they take.
RUNNER = ("nestkey_nrf52840", "embassy")
IN_EACH_ATTEMPT = "sample::sample_in_ball"
#: The Tock app moves reports and samples its button between steps, whenever they are due.
POLLING = ("nestkey_tock", "ctaphid", "nestkey_panel", "u64_div_rem")
#: The main loop sleeps while a response goes out, and wipes whenever the bus falls quiet.
AFTER_TRAFFIC = ("wipe::after_traffic", "link::has_fallen_quiet", "link::doze")
#: This one divides the time.
CLOCK = "u64_div_rem"


class Traced:
    """A key, and a trace of its thread mode. Interrupts only move reports and sample the button."""

    def __init__(self, key):
        self.key, self.in_interrupts = key, []
        if isinstance(key, EmulatedKey):
            self.tracer = Tracer(key.chip.cpu, key.images[0])
            self.leave_out_interrupts(key)
        else:
            self.tracer = Tracer(key.kernel.cpu, key.kernel.cpu.images[0])
        self.ctap = connect(key)

    def leave_out_interrupts(self, key):
        exceptions, meter, lengths = key.chip.exceptions, key.chip.cpu.meter, self.in_interrupts
        enter, leave = exceptions.enter, exceptions.leave

        def entering(*arguments):
            lengths.append(meter.traced)
            enter(*arguments)

        def leaving():
            meter.traced = lengths.pop()
            leave()

        exceptions.enter, exceptions.leave = entering, leaving

    def take(self):
        while self.in_interrupts:
            self.key.wait(0.01)
        return self.tracer.take()

    def of(self, action):
        self.key.wait(100)
        self.take()
        self.result = action()
        self.key.wait(20)
        return self.take()


def varying(traces):
    """The functions that did something in one trace that they did not do in another."""
    first, *others = (trace.stretches() for trace in traces)
    names = {
        name for other in others for name in first | other if first.get(name) != other.get(name)
    }
    return {name for name in names if not name.endswith(AFTER_TRAFFIC)}


def login(ctap, credential, number):
    return log_in(ctap, credential, challenge=bytes([number]) * 32, options=SILENT)


def without_noise(key):
    """The key then signs deterministically, so a login can be picked first and then traced."""
    if isinstance(key, EmulatedKey):
        key.chip.rng.stick(0)
    else:
        key.rng.is_stuck = True
    return key


def one_attempt(key, credential):
    """A challenge with no rejected attempt, so that even the checks must show the same trace."""
    ctap, costs = replug(without_noise(key)), {}
    for number in range(24):
        key.take_profile()
        if len(login(ctap, credential, number).signature) in (
            2420,
            3309,
            4627,
            2420 + USUAL_DER_LEN,
        ):
            costs[number] = sum(
                it for name, it in key.take_profile().items() if "commitment" in name
            )
    return min(costs, key=costs.get)


def trace_a_login(build, name, seed):
    key = build(seed)
    credential, _ = register(connect(key), BY_NAME[name])
    uses_ml_dsa = BY_NAME[name].family != "classical"
    number = one_attempt(key, credential) if uses_ml_dsa else 0
    key = build(seed, key)
    traced = Traced(without_noise(key) if uses_ml_dsa else key)
    trace = traced.of(partial(login, traced.ctap, credential, number))
    while name == "ES256" and len(traced.result.signature) != USUAL_DER_LEN:
        trace = traced.of(partial(login, traced.ctap, credential, number))
    assert len(trace) > 100_000 and trace.calls(IN_EACH_ATTEMPT) == uses_ml_dsa
    return trace


def check_order(traces, allowed):
    """`varying` passes two functions that are each the same every time, but called in a secret
    order. So the traces must also match step by step, but for the calls that may differ. What
    those share with other code, such as memcpy, is excused only when they call it."""
    calls = [it for it in (*allowed, *RUNNER) if it not in (*FOR_SAMPLERS, *COPIES)]
    first, *others = (it.between(*CRYPTOGRAPHY).without_calls_to(*calls) for it in traces)
    assert len(first) > len(traces[0].between(*CRYPTOGRAPHY)) / 4
    assert [it for other in others if (it := first.first_difference(other))] == []


def check(traces, allowed):
    assert {it for it in varying(traces) if not any(mark in it for mark in allowed)} == set()
    first, *others = (trace.without(CLOCK).divisions for trace in traces)
    assert all(divisions == first for divisions in others)
    check_order(traces, allowed)


@pytest.mark.parametrize("name", ALLOWED)
def test_a_login_shows_nothing_of_its_key(image, name):
    def build(seed, earlier=None):
        return EmulatedKey(image, seed=seed, flash=earlier and earlier.flash)

    check([trace_a_login(build, name, seed) for seed in range(3)], ALLOWED[name])


@pytest.mark.parametrize("name", ["Ed25519", "hybrid-44"])
def test_nor_does_one_under_tock(tab, name):
    def build(seed, earlier=None):
        return TockKey(tab, seed=seed, storage=earlier and earlier.storage.memory)

    check([trace_a_login(build, name, seed) for seed in range(2)], (*ALLOWED[name], *POLLING))


def guess_pin(ctap, change):
    ClientPin(ctap).set_pin(PIN)
    client = ClientPin(ctap)
    public, secret = client._get_shared_secret()
    guess = client.protocol.encrypt(secret, change(sha256(PIN.encode()).digest()[:16]))
    return b"\x06" + cbor.encode({1: client.protocol.VERSION, 2: 5, 3: public, 6: guess})


def guess_tag(ctap, change):
    id = register(ctap, ES256)[0].credential_id
    listed = {"id": id[:-16] + change(id[-16:]), "type": "public-key"}
    return b"\x02" + cbor.encode({1: RP_ID, 2: bytes(32), 3: [listed], 5: SILENT})


def guess_auth_param(ctap, change):
    ClientPin(ctap).set_pin(PIN)
    protocol, secret = token(ctap, PERMISSION.CREDENTIAL_MGMT)
    param = change(protocol.authenticate(secret, b"\x01"))
    return b"\x0a" + cbor.encode({1: 1, 3: protocol.VERSION, 4: param})


@pytest.mark.parametrize("guess", [guess_pin, guess_tag, guess_auth_param])
def test_a_wrong_guess_shows_nothing_of_how_wrong_it_is_or_of_the_keys_secrets(image, guess):
    traces = []
    for seed, change in enumerate([partial(flipped, index=0), partial(flipped, index=-1), bytes]):
        traced = Traced(EmulatedKey(image, seed=seed))
        request = guess(traced.ctap, change)
        traces.append(traced.of(partial(traced.ctap.device.call, CTAPHID.CBOR, request)))
        assert (traced.result[0] == 0) == (change is bytes)
    first_byte, last_byte, right = traces
    assert varying([first_byte, last_byte]) == set()
    check_order([first_byte, last_byte], ())
    assert varying([first_byte, right]) != set()


#: ML-KEM samples its matrix by rejection, from a seed that is part of the public key.
ML_KEM = ("matrix_sample_ntt", "rej_uniform")


def trace_a_backup(image, seed):
    """Each step that handles a secret, on a key whose every secret comes from `seed`."""
    key = EmulatedKey(image, seed=seed)
    own = backups.session(backups.pinned(key)).recovery_key()
    backups.turn_on(key)
    passkey = replace(backup_format.made_up_passkey(b"user"), nonce=bytes(16))
    header, pieces = backup_format.split(backup_format.write([own], [os.urandom(32)], [passkey]))
    traced = Traced(EmulatedKey(image, seed=seed + 100, flash=key.flash))
    step = partial(partial, backups.session(traced.ctap)._call)
    return {
        "own public key": traced.of(step(Subcommand.RECOVERY_KEY)),
        "open the file key": traced.of(step(Subcommand.RESTORE_BEGIN, header[32:])),
        "open master keys": traced.of(step(Subcommand.RESTORE_CHECK, pieces[0], False)),
        "open a passkey": traced.of(step(Subcommand.RESTORE_CHECK, pieces[1], True)),
        "approve": traced.of(step(Subcommand.RESTORE_APPROVE)),
        "store master keys": traced.of(step(Subcommand.RESTORE_WRITE, pieces[0], False)),
        "store a passkey": traced.of(step(Subcommand.RESTORE_WRITE, pieces[1], True)),
        "seal the file key": traced.of(step(Subcommand.CREATE_BEGIN)),
        "seal master keys": traced.of(step(Subcommand.CREATE_NEXT)),
        "seal a passkey": traced.of(step(Subcommand.CREATE_NEXT)),
    }


def test_a_backup_and_a_restore_show_nothing_of_their_secrets(image):
    runs = [trace_a_backup(image, seed) for seed in range(2)]
    for step in runs[0]:
        check([run[step] for run in runs], ML_KEM)
