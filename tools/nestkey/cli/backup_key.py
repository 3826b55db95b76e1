"""What the commands of `nestkey backup` share in talking to a key."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from fido2.ctap import CtapError
from fido2.ctap2.pin import ClientPin

from nestkey.cli.key import Key
from nestkey.device.backup import Backup, State
from nestkey.errors import Failure, Status

Refusal = tuple[str, Status]

ON_TRIAL = "the key has yet to confirm its update. Try again in a minute.", Status.REFUSED


def require_backup(key: Key) -> State:
    if key.description is None:
        raise Failure("only a nestkey has these backups.")
    key.require_store()
    if (state := key.backup_state()) is None:
        raise Failure(f"firmware {key.description.version} has no backup. Update the key first.")
    return state


def session(key: Key, on_keepalive: Callable[[int], None] = Key.on_keepalive) -> Backup:
    """Asks for the PIN, unless that has been done."""
    return Backup(key.ctap, *key.token(ClientPin.PERMISSION.AUTHENTICATOR_CFG), on_keepalive)


@contextmanager
def explaining(refusals: Mapping[CtapError.ERR, Refusal]) -> Iterator[None]:
    """Gives some of the key's statuses the meaning that they have within the block."""
    try:
        yield
    except CtapError as error:
        if error.code not in refusals:
            raise
        raise Failure(*refusals[error.code]) from None
