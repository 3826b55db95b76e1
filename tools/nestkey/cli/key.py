"""An open key, as the commands use it: its PIN, its touch, and its refusals in plain words."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from fido2.ctap import STATUS, CtapError
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin, PinProtocol
from fido2.hid import CAPABILITY, ConnectionFailure, CtapHidDevice

from nestkey.cli.terminal import ask_secret, tell
from nestkey.device import vendor
from nestkey.device.discovery import only_key, open_device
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

ERR = CtapError.ERR
_PIN_BLOCKED = "the PIN is blocked. Only `nestkey reset` helps, and it erases every credential."
_REPLUG = "three wrong PINs in a row. Unplug the key and plug it in again"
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

    def __init__(self, path: str, device: CtapHidDevice) -> None:
        if not device.capabilities & CAPABILITY.CBOR:
            raise Failure(f"the key at {path} speaks only U2F, which has nothing to manage.")
        self.path = path
        self.device = device
        self.ctap = Ctap2(device)
        self.info = self.ctap.info
        #: `None` if this is not a nestkey.
        self.description = vendor.describe(self.ctap)
        self._pin: str | None = None

    def refresh(self) -> None:
        """Read `info` and `description` again, after a change."""
        self.info = self.ctap.get_info()
        self.description = vendor.describe(self.ctap)

    @property
    def has_pin(self) -> bool:
        return bool(self.info.options.get("clientPin"))

    @property
    def client_pin(self) -> ClientPin:
        if "clientPin" not in self.info.options:
            raise Failure("this key cannot have a PIN.")
        return ClientPin(self.ctap)

    def pin(self, prompt: str = "PIN") -> str:
        """The PIN that the user says the key has. Nothing is asked if the key would not listen."""
        if not self.has_pin:
            raise Failure(*_REFUSALS[ERR.PIN_NOT_SET])
        if self._pin is None:
            retries, needs_replug = self.client_pin.get_pin_retries()
            if retries == 0:
                raise Failure(_PIN_BLOCKED, Status.PIN)
            if needs_replug:
                raise Failure(f"{_REPLUG}: {_tries(retries)}.", Status.PIN)
            self._pin = ask_pin(f"{prompt} ({_tries(retries)})")
        return self._pin

    def token(
        self, permissions: ClientPin.PERMISSION, rp_id: str | None = None
    ) -> tuple[PinProtocol, bytes]:
        """A fresh PIN token and its protocol. A press uses a token up, so take one a request."""
        if self.info.force_pin_change:
            raise Failure("the key demands a new PIN first: `nestkey pin change`.", Status.PIN)
        client_pin = self.client_pin
        return client_pin.protocol, client_pin.get_pin_token(self.pin(), permissions, rp_id)

    @staticmethod
    def on_keepalive(status: int) -> None:
        """Pass as `on_keepalive` to a request that may wait for a touch."""
        if status == STATUS.UPNEEDED:
            tell("Touch the key.")

    def explain(self, error: CtapError) -> Failure:
        """A status of the key's, as a message for its owner."""
        if error.code in (ERR.PIN_INVALID, ERR.PIN_AUTH_BLOCKED):
            retries, _ = self.client_pin.get_pin_retries()
            cause = "wrong PIN" if error.code == ERR.PIN_INVALID else _REPLUG
            return Failure(f"{cause}: {_tries(retries)}." if retries else _PIN_BLOCKED, Status.PIN)
        if error.code in vendor.FAULTS and self.description:
            return Failure(vendor.FAULTS[error.code])
        return _refusal(error)


@contextmanager
def open_key(path: str | None) -> Iterator[Key]:
    """Open the key at `path`, or the only one. Within the block, its errors become `Failure`s."""
    path = path or only_key()
    try:
        with open_device(path) as device:
            key = Key(path, device)
            try:
                yield key
            except CtapError as error:
                raise key.explain(error) from None
    except CtapError as error:
        raise _refusal(error) from None
    except ConnectionFailure:
        raise Failure(f"another program is talking to the key at {path}.", Status.NO_KEY) from None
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
