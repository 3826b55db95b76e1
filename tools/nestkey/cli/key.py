"""An open key, as the commands use it: its PIN, its touch, and its refusals in plain words."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Annotated

import typer
from fido2.ctap import STATUS, CtapError
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin, PinProtocol
from fido2.hid import CAPABILITY, ConnectionFailure, CtapHidDevice

from nestkey.ceremonies.verdicts import MALFORMED
from nestkey.cli.terminal import ask_secret, tell
from nestkey.device import backup, damage, vendor
from nestkey.device.channel import PATIENCE_SECONDS, Channel, Wait
from nestkey.device.discovery import busy, only_key, open_channel
from nestkey.errors import Failure, Status

KeyOption = Annotated[
    str | None,
    typer.Option(
        "--key",
        "-k",
        metavar="PATH",
        envvar="NESTKEY_KEY",
        help="The key's HID device or socket. Needed unless `nestkey list` shows exactly one.",
    ),
]

#: How long a command that looks at every key waits for one that is busy or silent.
GLANCE_SECONDS = 10

ERR = CtapError.ERR
#: The commands that write to flash with no touch, which a nestkey throttles.
_THROTTLED = Ctap2.CMD.CLIENT_PIN, Ctap2.CMD.CREDENTIAL_MGMT, Ctap2.CMD.CONFIG
_LOCK_SECONDS = 3
_PIN_BLOCKED = "the PIN is blocked. Only `nestkey reset` helps, and it erases every credential."
_REPLUG = "three wrong PINs in a row, or the key has hung. Unplug the key and plug it in again"
_REFUSALS = {
    ERR.PIN_BLOCKED: (_PIN_BLOCKED, Status.PIN),
    ERR.PIN_NOT_SET: ("the key has no PIN. Set one with `nestkey pin set`.", Status.PIN),
    ERR.PUAT_REQUIRED: ("the key demands a PIN. Set one with `nestkey pin set`.", Status.PIN),
    ERR.PIN_AUTH_INVALID: ("the key no longer holds the PIN as given. Try again.", Status.PIN),
    ERR.PIN_POLICY_VIOLATION: ("the key's rules for PINs do not allow that.", Status.PIN),
    ERR.USER_ACTION_TIMEOUT: ("the key was not touched in time.", Status.NOT_CONFIRMED),
    ERR.OPERATION_DENIED: ("the key was not touched, or it declined.", Status.NOT_CONFIRMED),
    ERR.KEEPALIVE_CANCEL: ("the request was cancelled.", Status.NOT_CONFIRMED),
    ERR.KEY_STORE_FULL: ("the key is full. Delete a passkey first.", Status.REFUSED),
    ERR.INVALID_COMMAND: ("this key does not have that command.", Status.REFUSED),
    ERR.REQUEST_TOO_LARGE: ("the request is too large for the key.", Status.REFUSED),
}


class Key:
    """A channel to one key. The PIN is asked for at most once, when it is first needed."""

    def __init__(self, path: str, device: CtapHidDevice, channel: Channel) -> None:
        if not device.capabilities & CAPABILITY.CBOR:
            raise Failure(f"the key at {path} speaks only U2F, which has nothing to manage.")
        self.path = path
        self.device = device
        self._channel = channel
        #: `None` if this is not a nestkey.
        self.description: vendor.Description | None = None
        channel.on_wait = self._explain_wait
        with self._understanding():
            # Some makers' keys send maps out of order, which does no harm here.
            self.ctap = Ctap2(device, strict_cbor=False)
            self.info = self.ctap.info
            # Decoding is lazy about a list's items, and every command reads these.
            self.algorithms()
            self.description = vendor.describe(self.ctap)
        self._pin: str | None = None

    def refresh(self) -> None:
        """Read `info` and `description` again, after a change."""
        self.info = self.ctap.get_info()
        self.description = vendor.describe(self.ctap)

    def algorithms(self) -> list[int]:
        """The COSE identifiers of those that it lists."""
        return [int(entry["alg"]) for entry in self.info.algorithms]

    @property
    def has_pin(self) -> bool:
        return bool(self.info.options.get("clientPin"))

    @property
    def client_pin(self) -> ClientPin:
        if "clientPin" not in self.info.options:
            raise Failure("this key cannot have a PIN.")
        with self._understanding():
            return ClientPin(self.ctap)

    def pin_retries(self) -> tuple[int, bool]:
        """The tries that are left, and whether the key must be plugged in again before the next."""
        with self._understanding():
            retries, needs_replug = self.client_pin.get_pin_retries()
            return int(retries), bool(needs_replug)

    @property
    def has_store(self) -> bool:
        """False if its store is out of service. It then says that it has no PIN and no room."""
        return self.description is None or self.description.store == "ok"

    def require_store(self) -> None:
        if self.description and not self.has_store:
            raise Failure(damage.refusal(asdict(self.description)))

    def backup_state(self) -> backup.State | None:
        """`None` for a key that has no backup, or whose store is out of service."""
        if not (self.description and self.has_store):
            return None
        with self._understanding():
            return backup.state(self.ctap)

    def take_pin_from(self, earlier: "Key") -> None:
        """After a replug, whose few seconds are too short for typing the PIN again."""
        self._pin = earlier._pin

    def pin(self, prompt: str = "PIN") -> str:
        """The PIN that the user says the key has. Nothing is asked if the key would not listen."""
        self.require_store()
        if not self.has_pin:
            raise Failure(*_REFUSALS[ERR.PIN_NOT_SET])
        if self._pin is None:
            retries, needs_replug = self.pin_retries()
            if retries == 0:
                raise Failure(_PIN_BLOCKED, Status.PIN)
            if needs_replug:
                raise Failure(f"{_REPLUG}: {_tries(retries)}.", Status.PIN)
            self._pin = ask_pin(f"{prompt} ({_tries(retries)})")
        return self._pin

    def token(
        self, permissions: ClientPin.PERMISSION, rp_id: str | None = None
    ) -> tuple[PinProtocol, bytes]:
        """A pinUvAuthToken and its protocol. A touch uses one up, so take one for each request."""
        if self.info.force_pin_change:
            raise Failure("the key demands a new PIN first: `nestkey pin change`.", Status.PIN)
        client_pin = self.client_pin
        return client_pin.protocol, client_pin.get_pin_token(self.pin(), permissions, rp_id)

    @staticmethod
    def on_keepalive(status: int) -> None:
        """Pass as `on_keepalive` to a request that may wait for a touch."""
        if status == STATUS.UPNEEDED:
            tell("Touch the key.")

    def lock(self, seconds: int = _LOCK_SECONDS) -> None:
        """Keep other programs off a nestkey for a moment, or with 0 let them back.

        CTAPHID's lock is optional, so other makers' keys are not asked.
        """
        if self.description:
            with suppress(CtapError):
                self.device.lock(seconds)

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except MALFORMED:
            message = f"the key at {self.path} describes itself in a way that we cannot read."
            raise Failure(message, Status.NO_KEY) from None

    def _explain_wait(self, wait: Wait) -> None:
        if wait == Wait.OTHER_PROGRAM:
            tell("Waiting for another program to finish with the key. A browser may want a touch.")
        elif self.description and self._channel.command in _THROTTLED:
            tell(
                "Waiting for the key. To spare its flash after hundreds of writes without a touch, "
                "it allows one every 20 seconds. Plugging it in again ends that."
            )

    def explain(self, error: CtapError) -> Failure:
        """A status of the key's, as a message for its owner."""
        if error.code in (ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED):
            retries, _ = self.pin_retries()
            cause = "wrong PIN" if error.code == ERR.PIN_INVALID else _REPLUG
            return Failure(f"{cause}: {_tries(retries)}." if retries else _PIN_BLOCKED, Status.PIN)
        if error.code == vendor.STORE_DAMAGED and (description := vendor.describe(self.ctap)):
            return Failure(damage.refusal(asdict(description)))
        if error.code in vendor.FAULTS and self.description:
            return Failure(vendor.FAULTS[error.code])
        return _refusal(error)


@contextmanager
def open_key(path: str | None, patience: float = PATIENCE_SECONDS) -> Iterator[Key]:
    """Open the key at `path`, or the only one. Within the block, its errors become `Failure`s."""
    path = path or only_key()
    try:
        device, channel = open_channel(path, patience)
        with device:
            key = Key(path, device, channel)
            try:
                yield key
            except CtapError as error:
                raise key.explain(error) from None
    except CtapError as error:
        raise _refusal(error) from None
    except ConnectionFailure:
        raise busy(path) from None
    except OSError as error:
        if error.filename is not None:
            raise
        raise Failure(f"the key at {path} was unplugged or went silent.", Status.NO_KEY) from None


def ask_pin(prompt: str) -> str:
    """Ask for a PIN, and give it the normal form that CTAP prescribes."""
    return unicodedata.normalize("NFC", ask_secret(prompt))


def _refusal(error: CtapError) -> Failure:
    other = f"the key refused the request with status {error.code}.", Status.REFUSED
    return Failure(*_REFUSALS.get(error.code, other))


def _tries(retries: int) -> str:
    return "1 try left" if retries == 1 else f"{retries} tries left"
