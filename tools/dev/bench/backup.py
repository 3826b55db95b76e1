"""Measures a backup and its restore on the image that users flash, over emulated USB."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from fido2.ctap2.base import Ctap2
from fido2.ctap2.blob import LargeBlobs
from fido2.ctap2.pin import ClientPin

from dev import checkout
from dev.bench.calls import seed
from dev.bench.figures import Figures
from dev.build import APPLICATION
from dev.checkout import BUILD, HARD_FLOAT
from nestkey.algorithms import BY_NAME
from nestkey.backup import file as backup_file
from nestkey.backup.recovery import PrivateKey, PublicKey
from nestkey.ceremonies.client import RP_ID, Token, register
from nestkey.device.backup import Backup
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey
from nestkey.emulator.image import Image
from nestkey.errors import Failure

_PIN = "benchmark"
#: With their overhead, these all but fill the large-blob array.
_BLOBS, _BLOB_LEN = 10, 352
_CORE, _PANEL = "crates/authenticator/src", "firmware/nrf52840/src/panel.rs"
#: The edits that take backup out of the image: a file, a text in it, and what replaces it.
_CUTS = (
    (f"{_CORE}/dispatch/ctap2.rs", "BACKUP => backup", "BACKUP if false => backup"),
    (f"{_CORE}/dispatch/ctap2.rs", " && command != BACKUP", ""),
    (f"{_CORE}/dispatch/mod.rs", "self.transfer.end();", ""),
    (f"{_CORE}/dispatch/mod.rs", "self.transfer.expire(now_ms);", ""),
    (f"{_CORE}/command/reset.rs", "transfer.end();", ""),
    (f"{_CORE}/command/make_credential.rs", "Backup::is_on(vault)?", "false"),
    (f"{_CORE}/command/get_info.rs", "Backup::is_on(vault) == Ok(true)", "false"),
    (_PANEL, "panel(Panel::begin_long_prompt);", ""),
    (_PANEL, "panel(|panel| panel.held_ms())", "0"),
    # No credential is eligible or backed up, and the compiler can see that.
    (
        f"{_CORE}/vault/fields.rs",
        "self.0 & attribute as u8 != 0",
        "self.0 & attribute as u8 & 0x0F != 0",
    ),
    (f"{_CORE}/vault/fields.rs", "pub(crate) fn has(", "#[inline(always)] pub(crate) fn has("),
)
_COPY = BUILD / "without-backup"


def flash(image: Path, board: str) -> Figures:
    """The image, against one that is built alike from a copy of the checkout that has no backup."""
    with checkout.exclusive("firmware"):
        checkout.copy_to(_COPY)
        for name, text, replacement in _CUTS:
            file = _COPY / name
            if (source := file.read_text("utf-8")).count(text) != 1:
                raise Failure(f"{name} no longer has `{text}` once, so update {__name__}.")
            file.write_text(source.replace(text, replacement), "utf-8")
        settings = {"NESTKEY_BOARD": board}
        without = checkout.build_for_chip(APPLICATION, HARD_FLOAT, _COPY / "firmware", settings)
        return {"bytes": Image(image).size - Image(without).size}


def transfer(image: Path, count: int) -> Figures:
    """From the PIN to the last response, with three recovery keys and a press after 50 ms.

    Every passkey has the longest names, the same relying party and a largeBlobKey, with which the
    key has to try each large blob.
    """
    key, spare = _with_pin(image, 0), _with_pin(image, 1)
    own = PublicKey(_session(spare).recovery_key(as_spare=True))
    key.long_presses = True
    _session(key).enable([own.encoded, *(PrivateKey(seed(i)).public.encoded for i in range(2))])
    key.long_presses = False
    _fill(key, count)

    figures: Figures = {"create": {}, "restore": {}}
    with _timing(key, figures["create"]):
        backup = _session(key)
        contents = backup_file.parse(backup_file.assemble(*backup.create()), "the backup")
        backup.confirm(contents.checksum)
    with _timing(spare, figures["restore"]):
        backup = _session(spare)
        sealed = contents.sealed_keys[PublicKey(backup.recovery_key()).fingerprint]
        backup.check(sealed, contents.pieces)
        backup.approve()
        done = backup.write(contents.pieces)
    assert (done.passkeys_added, done.large_blobs_added) == (count, _BLOBS)
    return figures


def _with_pin(image: Path, noise: int) -> EmulatedKey:
    key = EmulatedKey(image, seed=noise)
    ClientPin(Ctap2(key.device())).set_pin(_PIN)
    return key


def _token(ctap: Ctap2, permission: ClientPin.PERMISSION, rp_id: str | None = None) -> Token:
    client = ClientPin(ctap)
    return client.protocol, client.get_pin_token(_PIN, permission, rp_id)


def _session(key: EmulatedKey) -> Backup:
    ctap = Ctap2(key.device())
    return Backup(ctap, *_token(ctap, ClientPin.PERMISSION.AUTHENTICATOR_CFG))


def _fill(key: EmulatedKey, count: int) -> None:
    ctap = Ctap2(key.device())
    for i in range(count):
        user = {"id": seed(i) * 2, "name": "n" * 64, "displayName": "d" * 64}
        token = _token(ctap, ClientPin.PERMISSION.MAKE_CREDENTIAL, RP_ID)
        more = {"options": {"rk": True}, "extensions": {"largeBlobKey": True}}
        _, made = register(ctap, BY_NAME["ES256"], RP_ID, user, token, **more)
        if i >= count - _BLOBS and made.large_blob_key:
            blobs = LargeBlobs(ctap, *_token(ctap, ClientPin.PERMISSION.LARGE_BLOB_WRITE))
            incompressible = b"".join(seed(i + n) for n in range(_BLOB_LEN // len(seed(0))))
            blobs.put_blob(made.large_blob_key, incompressible)


@contextmanager
def _timing(key: EmulatedKey, figures: Figures) -> Iterator[None]:
    key.wait(60)  # The finger leaves the button.
    key.take_reports()
    began, presses = key.milliseconds, len(key.presses)
    yield
    gaps = (b.cycle - a.cycle for a, b in pairwise(key.reports) if b.from_key)
    figures["ms"] = key.milliseconds - began
    figures["presses"] = len(key.presses) - presses
    figures["longest silence"] = max(gaps) / CYCLES_PER_MS
