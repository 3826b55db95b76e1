"""What is left in RAM, the FPU and flash once a shipped image has finished with a secret."""

from hashlib import sha3_512, sha256, shake_256

import pytest
from fido2.ctap2 import LargeBlobs
from fido2.ctap2.pin import ClientPin, PinProtocolV1, PinProtocolV2
from fido2.hid import CTAPHID

import backup_format
import backups
from nestkey.ceremonies.client import RP_ID, descriptor, log_in, register
from nestkey.device.vendor import Setting
from nestkey.emulator import EmulatedKey
from nestkey.emulator.tock import TockKey
from residue import (
    FIRST_PASSKEY,
    MASTER,
    PIN_RECORD,
    check_clean,
    core,
    found,
    record,
    settled,
    signing_secrets,
    storage,
    watched,
)
from rig import (
    ERR,
    ES256,
    HYBRID_87,
    PERMISSION,
    PIN,
    RK,
    Raw,
    Salts,
    attestation_parameters,
    connect,
    each_algorithm,
    login_request,
    manager,
    owner_sets,
    packets,
    refused,
    replug,
    token,
    verified_passkey,
)
from store_layout import BACKUP_KEYS

each_protocol = pytest.mark.parametrize("protocol", [PinProtocolV1, PinProtocolV2])


@pytest.fixture(params=["bare", "tock"])
def key(request):
    if request.param == "tock":
        # Otherwise the wipes after its check of the store would hide what a command leaves.
        key = TockKey(request.getfixturevalue("tab"))
        connect(key)
        return settled(key)
    return EmulatedKey(request.getfixturevalue("image"))


def made_up(name, length=32):
    return shake_256(name.encode()).digest(length)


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
    endings = [(0, CTAPHID.CANCEL), (30, CTAPHID.CANCEL), (900, CTAPHID.INIT)]
    for wait_ms, end in endings + [(900, None)] * isinstance(key, EmulatedKey):
        raw.send(CTAPHID.CBOR, login_request(credential))
        for _ in range(200):
            key.wait(1)
            if found(secrets, core(key).ram):
                break
        key.wait(wait_ms)
        assert found(secrets, core(key).ram)  # The search can find them.
        raw.send(end, bytes(8 * (end == CTAPHID.INIT))) if end else key.bus_reset()
        key.wait(100)
        check_clean(key, secrets)


def test_starting_leaves_no_stored_secret(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    verified_passkey(ctap, ES256)
    secrets = [record(key, MASTER), record(key, PIN_RECORD)[:16], record(key, FIRST_PASSKEY)[-32:]]
    replug(key)
    check_clean(key, secrets)


def test_a_response_that_the_host_never_reads_is_wiped(image):
    key = EmulatedKey(image)
    ctap = connect(key)
    credential, _ = register(ctap, HYBRID_87)
    key.usb.set_reading(False)
    Raw(ctap.device).send(CTAPHID.CBOR, login_request(credential))
    key.wait(2000)
    check_clean(key, [record(key, MASTER)])
    key.usb.set_reading(True)
    key.wait(10)
    log_in(connect(key), credential)


def test_a_request_that_the_host_never_finishes_is_wiped(key, ctap):
    raw, secret = Raw(ctap.device), made_up("half a request", 500)
    for report in packets(raw.channel, CTAPHID.CBOR, secret)[:3]:
        raw.connection.write_packet(report)
    key.wait(40)
    assert found([secret], core(key).ram)
    assert raw.receive()[0] == CTAPHID.ERROR
    check_clean(key, [secret])


@pytest.mark.parametrize("length", [57, 500])
def test_a_message_that_no_command_sees_is_wiped(key, ctap, length):
    secret = made_up("ping", length)
    assert ctap.device.ping(secret) == secret
    check_clean(key, [secret])


@each_protocol
def test_the_pin_its_hash_and_what_carries_them_leave_ram(key, ctap, protocol):
    secrets = [sha256(pin.encode()).digest() for pin in (PIN, "a longer second")]
    protocol = watched(protocol, secrets)
    ClientPin(ctap, protocol).set_pin(PIN)
    check_clean(key, secrets)
    with refused(ERR.PIN_INVALID):
        token(ctap, PERMISSION.CREDENTIAL_MGMT, pin="a longer second", protocol=protocol)
    check_clean(key, secrets)
    _, issued = token(ctap, PERMISSION.CREDENTIAL_MGMT, protocol=protocol)
    check_clean(key, secrets)
    assert found([issued], core(key).ram)
    ClientPin(ctap, protocol).change_pin(PIN, "a longer second")
    check_clean(key, [*secrets, issued])


def test_a_token_leaves_ram_when_it_expires(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    _, issued = token(ctap, PERMISSION.CREDENTIAL_MGMT)
    key.wait(31_000)
    check_clean(key, [issued])


def test_a_large_blob_its_key_and_a_cred_blob_leave_ram(key, ctap):
    blob, contents = made_up("credBlob"), made_up("large blob", 300)
    asked = {"largeBlobKey": True, "credBlob": blob}
    credential, made = register(ctap, ES256, options=RK, extensions=asked)
    secrets = [made.large_blob_key, blob, contents]
    check_clean(key, secrets)
    response = log_in(ctap, credential, extensions=dict.fromkeys(asked, True))
    assert (response.large_blob_key, response.auth_data.extensions["credBlob"]) == (*secrets[:2],)
    check_clean(key, secrets)
    LargeBlobs(ctap).write_blob_array([{1: contents}])
    check_clean(key, secrets)
    assert LargeBlobs(ctap).read_blob_array() == [{1: contents}]
    check_clean(key, secrets)
    ClientPin(ctap).set_pin(PIN)
    [listed] = manager(ctap).enumerate_creds(sha256(RP_ID.encode()).digest())
    assert made.large_blob_key in listed.values()
    check_clean(key, secrets)


def test_an_attestation_key_leaves_ram(key, ctap):
    parameters = attestation_parameters()
    secrets = [parameters["private_key"], parameters["private_key"][::-1]]
    owner_sets(ctap, Setting.ATTESTATION, value="certificate", **parameters)
    check_clean(key, secrets)
    assert register(ctap, ES256)[1].att_stmt["x5c"] == [parameters["certificate"]]
    check_clean(key, secrets)


@each_protocol
def test_hmac_secrets_salts_and_outputs_leave_ram(key, ctap, protocol):
    secrets = []
    salts = Salts(ctap, made_up("salts", 64), watched(protocol, secrets))
    asked = {"hmac-secret": True, "hmac-secret-mc": salts.input}
    credential, made = register(ctap, ES256, extensions=asked)
    secrets.append(salts.read(made, "hmac-secret-mc"))
    check_clean(key, secrets)
    secrets.append(salts.read(log_in(ctap, credential, extensions={"hmac-secret": salts.input})))
    check_clean(key, secrets)


@pytest.mark.parametrize("ending", ["last", "another command", "another channel", "timeout"])
def test_the_salts_that_get_next_assertion_needs_leave_ram(key, ctap, ending):
    for user in b"1", b"2", b"3":
        register(ctap, ES256, user={"id": user}, options=RK, extensions={"hmac-secret": True})
    other, secrets = key.device(), []
    salts = Salts(ctap, made_up("salts", 64), watched(PinProtocolV2, secrets))
    first = ctap.get_assertion(RP_ID, bytes(32), extensions={"hmac-secret": salts.input})
    outputs = [salts.read(first), salts.read(ctap.get_next_assertion())]
    check_clean(key, outputs)
    assert len(found([made_up("salts", 64), salts.secret], core(key).ram)) == 2
    if ending == "last":
        outputs.append(salts.read(ctap.get_next_assertion()))
    elif ending == "another command":
        ctap.get_info()
    elif ending == "another channel":
        assert other.call(CTAPHID.CBOR, b"\x08") == bytes([ERR.NOT_ALLOWED])
    else:
        key.wait(31_000)
    check_clean(key, secrets + outputs)


@pytest.mark.parametrize("change", ["delete", "pin", "reset"])
def test_what_is_deleted_leaves_flash(key, ctap, change):
    ClientPin(ctap).set_pin(PIN)
    credential, _ = verified_passkey(ctap, ES256)
    seed, pin = record(key, FIRST_PASSKEY)[-32:], record(key, PIN_RECORD)[:48]
    gone = {"delete": [seed], "pin": [pin], "reset": [seed, pin, record(key, MASTER)]}[change]
    assert pin.startswith(sha256(PIN.encode()).digest()[:16])
    if change == "delete":
        manager(ctap).delete_cred(descriptor(credential))
    elif change == "pin":
        ClientPin(ctap).change_pin(PIN, "another")
    else:
        replug(key).reset()
    assert found(gone, storage(key)) == {}
    check_clean(key, gone)


def recovery_secrets(key):
    """The first master key, and the key's own recovery key in each of its forms."""
    seed = backup_format.kdf(record(key, MASTER), 8)
    expanded = backup_format.expanded(seed)
    noise_seed = sha3_512(expanded[:32] + b"\3").digest()[32:]
    return [record(key, MASTER), seed, expanded, noise_seed]


def test_a_backups_secrets_leave_ram_after_each_step(key, ctap):
    ClientPin(ctap).set_pin(PIN)
    own = backups.session(ctap).recovery_key(as_spare=True)
    secrets = recovery_secrets(key)
    assert backup_format.public_key(secrets[1]) == own
    check_clean(key, secrets)
    ctap = backups.turn_on(key, [backups.PUBLIC, own])
    secrets.append(master := record(key, *BACKUP_KEYS)[-320:][:32])
    check_clean(key, secrets)
    [described] = backups.populate(ctap, [ES256])
    secrets += [record(key, FIRST_PASSKEY)[-32:], bytes.fromhex(described["large_blob_key"])]
    check_clean(key, secrets)

    backup = backups.session(ctap)
    header, framed = backup.create(lambda *_: check_clean(key, secrets))
    file = backup_format.join(header, [piece[2:] for piece in framed])
    contents = backup_format.read(file, backups.SEED)
    assert contents.master_keys == [master] and found([contents.file_key], core(key).ram)
    backup.confirm(file[-32:])
    check_clean(key, [*secrets, contents.file_key])

    new = backup_format.made_up_passkey(b"new")
    secrets += [new.seed, made_up("master key")]
    file = backup_format.write([own], secrets[-1:], [*contents.passkeys, new])
    backup, pieces = backups.checked(ctap, file)
    check_clean(key, secrets)
    backup.approve()
    assert backup.write(pieces, lambda *_: check_clean(key, secrets)).passkeys_added == 1
    check_clean(key, [*secrets, backup_format.read(file, secrets[1]).file_key])
    backup.disable()
    check_clean(key, secrets)
    replug(key).reset()
    assert found(secrets, storage(key)) == {}


@pytest.mark.parametrize("ending", ["damage", "no press", "timeout"])
def test_the_file_key_leaves_ram_when_a_restore_is_not_finished(key, ctap, ending):
    ClientPin(ctap).set_pin(PIN)
    own, new = backups.session(ctap).recovery_key(), backup_format.made_up_passkey(b"new")
    secrets = [*recovery_secrets(key), new.seed]
    file = backup_format.write([own], passkeys=[new])
    file_key = backup_format.read(file, secrets[1]).file_key
    backup, pieces = backups.checked(ctap, file)
    assert found([file_key], core(key).ram)
    if ending == "damage":
        backup.approve()
        with refused(ERR.INTEGRITY_FAILURE):
            backup.write(pieces[::-1])
    elif ending == "no press":
        key.auto_touch = False
        with refused(ERR.USER_ACTION_TIMEOUT):
            backup.approve()
    else:
        key.wait(61_000)
    check_clean(key, [*secrets, file_key])
