"""`nestkey passkeys`: the discoverable credentials on a key."""

import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Annotated, Any

import typer
from fido2.ctap import CtapError
from fido2.ctap2.credman import CredentialManagement
from fido2.ctap2.pin import ClientPin
from fido2.utils import websafe_encode
from fido2.webauthn import (
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialType,
    PublicKeyCredentialUserEntity,
)

from nestkey.algorithms import COSE_ALG, name_of
from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, YesOption, confirm, show, table
from nestkey.device.backup import Backup, Coverage
from nestkey.errors import Failure, Status

MAX_NAME_BYTES = 64
SHORT_ID_DIGITS = 8
LISTING_ATTEMPTS = 10
RETRY_SECONDS = 0.1
#: A key ends a listing at any other program's command, which may also replace our token.
_INTERRUPTED = CtapError.ERR.NOT_ALLOWED, CtapError.ERR.PIN_AUTH_INVALID
_COVERAGE = {
    Coverage.COVERED: "covered",
    Coverage.PENDING: "not yet",
    Coverage.DEVICE_BOUND: "only on this key",
}

Entry = Mapping[int, Any]
Result = CredentialManagement.RESULT

app = typer.Typer(
    help="List, rename and delete passkeys, post-quantum ones included. Takes the PIN.",
    no_args_is_help=True,
)

WhichArgument = Annotated[
    str, typer.Argument(metavar="PASSKEY", help="Its ID in `passkeys list`, its site or its user.")
]
UserOption = Annotated[str | None, typer.Option(help="Choose among a site's passkeys by user.")]


@dataclass(frozen=True)
class Passkey:
    id: bytes
    rp_id: str
    user_id: bytes
    user: str
    display_name: str
    algorithm: str
    #: `None` on a key that has no backup.
    backup: Coverage | None = None

    @property
    def descriptor(self) -> PublicKeyCredentialDescriptor:
        return PublicKeyCredentialDescriptor(type=PublicKeyCredentialType.PUBLIC_KEY, id=self.id)

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.id.hex(),
            "site": self.rp_id,
            "user_id": self.user_id.hex(),
            "user": self.user,
            "display_name": self.display_name,
            "algorithm": self.algorithm,
            "backup": self.backup,
        }

    def __str__(self) -> str:
        return f"the {self.algorithm} passkey of {self.user or 'an unnamed user'} at {self.rp_id}"


@app.command("list")
def list_passkeys(
    site: Annotated[str | None, typer.Argument(help="Only this site's.")] = None,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the passkeys on a key, and say which of them a backup covers."""
    with open_key(path) as key:
        passkeys = _read(key)
    shown = [passkey for passkey in passkeys if site is None or _same(passkey.rp_id, site)]
    lines = _table(shown, passkeys) if shown else ["No passkeys."]
    show(as_json, [passkey.as_json() for passkey in shown], lines)


@app.command()
def delete(
    which: WhichArgument,
    user: UserOption = None,
    yes: YesOption = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete one passkey from the key."""
    with open_key(path) as key:
        passkey = _choose(_read(key), which, user)
        is_covered = passkey.backup == Coverage.COVERED
        fate = "Restoring a backup brings it back" if is_covered else "It cannot be brought back"
        confirm(f"Delete {passkey}? {fate}.", yes)
        _manager(key).delete_cred(passkey.descriptor)
    show(as_json, passkey.as_json(), [f"Deleted {passkey}."])


@app.command()
def rename(
    which: WhichArgument,
    name: Annotated[str | None, typer.Argument(help="The new user name.")] = None,
    display_name: Annotated[str | None, typer.Option(help="The new display name.")] = None,
    user: UserOption = None,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Change the names that browsers show for a passkey. The site is not affected."""
    if name is None and display_name is None:
        raise Failure("give a new user name, a new --display-name, or both.", Status.USAGE)
    given = {"user": name, "display_name": display_name}
    changes: dict[str, Any] = {
        field: _checked(text) for field, text in given.items() if text is not None
    }
    with open_key(path) as key:
        if not CredentialManagement.is_update_supported(key.info):
            raise Failure("this key cannot rename passkeys.")
        passkey = replace(_choose(_read(key), which, user), **changes)
        entity = PublicKeyCredentialUserEntity(
            id=passkey.user_id, name=passkey.user or None, display_name=passkey.display_name or None
        )
        _manager(key).update_user_info(passkey.descriptor, entity)
    show(as_json, passkey.as_json(), [f"Renamed {passkey}."])


def _manager(key: Key) -> CredentialManagement:
    if not CredentialManagement.is_supported(key.info):
        raise Failure("this key cannot list its passkeys.")
    return CredentialManagement(key.ctap, *key.token(ClientPin.PERMISSION.CREDENTIAL_MGMT))


def _read(key: Key) -> list[Passkey]:
    for _ in range(LISTING_ATTEMPTS):
        manager = _manager(key)
        try:
            passkeys = _with_coverage(key, manager, list(_enumerate(key, manager)))
            return sorted(passkeys, key=lambda it: (it.rp_id, it.user))
        except CtapError as error:
            if error.code not in _INTERRUPTED:
                raise
        finally:
            key.lock(0)
        time.sleep(RETRY_SECONDS)
    raise Failure("another program keeps interrupting the listing. Close it, and try again.")


def _listing(
    key: Key, begin: Callable[[], Entry], advance: Callable[[], Entry], total: int
) -> list[Entry]:
    """Every entry of one listing. `total` is the member of the first that counts them."""
    key.lock()
    try:
        entries = [begin()]
    except CtapError as error:
        if error.code != CtapError.ERR.NO_CREDENTIALS:
            raise
        return []
    wanted = entries[0].get(total, 1 if entries[0] else 0)
    while len(entries) < wanted:
        key.lock()
        entries.append(advance())
    return entries[:wanted]


def _enumerate(key: Key, manager: CredentialManagement) -> Iterator[Passkey]:
    rps = _listing(key, manager.enumerate_rps_begin, manager.enumerate_rps_next, Result.TOTAL_RPS)
    for rp in rps:
        begin = partial(manager.enumerate_creds_begin, rp[Result.RP_ID_HASH])
        for entry in _listing(key, begin, manager.enumerate_creds_next, Result.TOTAL_CREDENTIALS):
            user = entry[Result.USER]
            yield Passkey(
                entry[Result.CREDENTIAL_ID]["id"],
                rp[Result.RP].get("id", ""),
                user["id"],
                user.get("name", ""),
                user.get("displayName", ""),
                name_of(entry[Result.PUBLIC_KEY][COSE_ALG]),
            )


def _with_coverage(
    key: Key, manager: CredentialManagement, passkeys: list[Passkey]
) -> list[Passkey]:
    if not passkeys or key.backup_state() is None:
        return passkeys
    key.lock()
    coverage = Backup(key.ctap, manager.pin_uv.protocol, manager.pin_uv.token).coverage()
    return [replace(it, backup=coverage.get(it.id, Coverage.DEVICE_BOUND)) for it in passkeys]


def _choose(passkeys: list[Passkey], which: str, user: str | None) -> Passkey:
    # Any site can pick a user name that looks like another passkey's ID or site. So all three
    # kinds of match count alike, and two matches are never settled by guessing.
    matches = [
        passkey
        for passkey in passkeys
        if (_has_id(passkey, which) or _same(passkey.rp_id, which) or _same(passkey.user, which))
        and (user is None or _same(passkey.user, user))
    ]
    if not matches:
        raise Failure(f"no passkey matches {which}. `nestkey passkeys list` shows them.")
    if len(matches) > 1:
        failure = Failure(f"{len(matches)} passkeys match. Give the ID of one:", Status.USAGE)
        for line in _table(matches, passkeys):
            failure.add_note(line)
        raise failure
    return matches[0]


def _has_id(passkey: Passkey, text: str) -> bool:
    by_prefix = len(text) >= SHORT_ID_DIGITS and passkey.id.hex().startswith(text.lower())
    return by_prefix or text == websafe_encode(passkey.id)


def _same(stored: str, typed: str) -> bool:
    stored, typed = (unicodedata.normalize("NFC", text).casefold() for text in (stored, typed))
    return bool(typed) and stored == typed


def _table(shown: list[Passkey], passkeys: list[Passkey]) -> list[str]:
    ids = {passkey.id.hex() for passkey in passkeys}
    digits = next(n for n in count(SHORT_ID_DIGITS) if len({id[:n] for id in ids}) == len(ids))
    rows = [["ID", "ALGORITHM", "SITE", "USER", "DISPLAY NAME"]]
    rows += ([p.id.hex()[:digits], p.algorithm, p.rp_id, p.user, p.display_name] for p in shown)
    if coverage := [_COVERAGE[passkey.backup] for passkey in shown if passkey.backup]:
        for row, cell in zip(rows, ["BACKUP", *coverage], strict=True):
            row.append(cell)
    return table(rows)


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise Failure("a name must be UTF-8 text with no control characters.", Status.USAGE)
    if len(name.encode()) > MAX_NAME_BYTES:
        raise Failure(f"a name must fit in {MAX_NAME_BYTES} bytes of UTF-8.", Status.USAGE)
    return name
