"""The site's accounts, credentials, sessions and open ceremonies, in SQLite."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from fido2.webauthn import AttestedCredentialData

from nestkey.algorithms import BY_COSE, Algorithm
from nestkey.errors import Failure, Status

SCHEMA_VERSION = 1
CEREMONY_SECONDS = 5 * 60
SESSION_SECONDS = 12 * 60 * 60
# How long a login authorises a change to its account.
FRESH_LOGIN_SECONDS = 5 * 60


@dataclass(frozen=True)
class Account:
    id: int
    name: str
    refuses_classical: bool


@dataclass(frozen=True)
class Credential:
    account: Account
    user_handle: bytes
    attested: AttestedCredentialData
    passkey: bool
    #: When it was registered, in seconds since 1970, if that is known.
    added: float | None = None

    @property
    def id(self) -> bytes:
        return self.attested.credential_id

    @property
    def algorithm(self) -> Algorithm:
        return BY_COSE[self.attested.public_key.ALGORITHM]


@dataclass(frozen=True)
class Session:
    credential: Credential
    fresh: bool


def prepare(path: Path) -> None:
    """Create the database at `path`, or check that the one there is ours and add what it lacks."""
    try:
        with closing(sqlite3.connect(path)) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            is_new = not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
            if version != (0 if is_new else SCHEMA_VERSION):
                raise sqlite3.DatabaseError("it belongs to a newer nestkey or another program")
            connection.executescript((files("nestkey.site") / "schema.sql").read_text("utf-8"))
    except sqlite3.DatabaseError as error:
        raise Failure(f"cannot keep the accounts in {path}: {error}.", Status.BAD_FILE) from None


class Database:
    """One request's connection."""

    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=30)
        self._connection.row_factory = sqlite3.Row
        self._execute = self._connection.execute
        self._execute("PRAGMA foreign_keys = ON")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Checks and the changes that rest on them happen as one, or not at all."""
        self._execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def account(self, name: str) -> Account | None:
        query = "SELECT * FROM accounts WHERE folded_name = ?"
        row = self._execute(query, (name.casefold(),)).fetchone()
        return Account(row["id"], row["name"], bool(row["refuses_classical"])) if row else None

    def add_account(self, name: str) -> Account:
        query = "INSERT INTO accounts (name, folded_name) VALUES (?, ?) RETURNING id"
        ((account_id,),) = self._execute(query, (name, name.casefold())).fetchall()
        return Account(account_id, name, False)

    def set_refuses_classical(self, account: Account, refuses: bool) -> None:
        query = "UPDATE accounts SET refuses_classical = ? WHERE id = ?"
        self._execute(query, (refuses, account.id))

    def credential(self, credential_id: bytes) -> Credential | None:
        rows = self._execute(f"{_CREDENTIALS} WHERE credentials.id = ?", (credential_id,))
        return next(map(_credential, rows.fetchall()), None)

    def credentials(self, account: Account) -> list[Credential]:
        """Newest first, which puts an upgrade before what it replaces."""
        query = f"{_CREDENTIALS} WHERE account = ? ORDER BY credentials.rowid DESC"
        return [_credential(row) for row in self._execute(query, (account.id,))]

    def add_credential(self, new: Credential, counter: int, response: dict[str, Any]) -> None:
        self._execute(
            "INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?)",
            (new.id, new.account.id, new.user_handle, bytes(new.attested), counter, new.passkey),
        )
        self._execute("INSERT INTO credential_dates VALUES (?, ?)", (new.id, time.time()))
        self._execute("INSERT INTO registrations VALUES (?, ?)", (new.id, json.dumps(response)))

    def registration(self, credential: Credential) -> dict[str, Any] | None:
        """The response that registered `credential`, if that was kept."""
        query = "SELECT response FROM registrations WHERE credential = ?"
        row = self._execute(query, (credential.id,)).fetchone()
        return dict(json.loads(row["response"])) if row else None

    def remove_credential(self, credential: Credential) -> None:
        self.close_sessions_of(credential)
        self._execute("DELETE FROM credentials WHERE id = ?", (credential.id,))

    def advance_counter(self, credential: Credential, counter: int) -> bool:
        """False if the counter did not go up. An authenticator that has none always sends zero."""
        query = """UPDATE credentials SET counter = :new
                   WHERE id = :id AND (counter < :new OR counter = 0)"""
        return self._execute(query, {"new": counter, "id": credential.id}).rowcount == 1

    def session(self, token: str) -> Session | None:
        now = time.time()
        query = "SELECT * FROM sessions WHERE token = ? AND expires > ?"
        row = self._execute(query, (_digest(token), now)).fetchone()
        credential = row and self.credential(row["credential"])
        return Session(credential, now < row["may_change_until"]) if credential else None

    def open_session(self, token: str, credential: Credential, by_login: bool) -> None:
        now = time.time()
        fresh_until = now + FRESH_LOGIN_SECONDS if by_login else 0
        self._execute("DELETE FROM sessions WHERE expires <= ?", (now,))
        self._execute(
            "INSERT INTO sessions VALUES (?, ?, ?, ?)",
            (_digest(token), credential.id, now + SESSION_SECONDS, fresh_until),
        )

    def spend_login(self, token: str) -> None:
        self._execute("UPDATE sessions SET may_change_until = 0 WHERE token = ?", (_digest(token),))

    def close_session(self, token: str) -> None:
        self._execute("DELETE FROM sessions WHERE token = ?", (_digest(token),))

    def close_sessions_of(self, credential: Credential) -> None:
        self._execute("DELETE FROM sessions WHERE credential = ?", (credential.id,))

    def begin_ceremony(self, token: str, kind: str, state: dict[str, Any]) -> None:
        now = time.time()
        self._execute("DELETE FROM ceremonies WHERE expires <= ?", (now,))
        self._execute(
            "INSERT OR REPLACE INTO ceremonies VALUES (?, ?, ?, ?)",
            (_digest(token), kind, json.dumps(state), now + CEREMONY_SECONDS),
        )

    def take_ceremony(self, token: str, kind: str) -> dict[str, Any] | None:
        """The state of this browser's open ceremony. Taking it ends it, whatever comes next."""
        query = "DELETE FROM ceremonies WHERE token = ? RETURNING kind, state, expires"
        for row in self._execute(query, (_digest(token),)).fetchall():
            if row["kind"] == kind and time.time() < row["expires"]:
                return dict(json.loads(row["state"]))
        return None


_CREDENTIALS = """
    SELECT account, name, refuses_classical, user_handle, attested_data, passkey, added
    FROM credentials JOIN accounts ON accounts.id = account
    LEFT JOIN credential_dates ON credential = credentials.id"""


def _credential(row: sqlite3.Row) -> Credential:
    account = Account(row["account"], row["name"], bool(row["refuses_classical"]))
    attested = AttestedCredentialData(row["attested_data"])
    return Credential(account, row["user_handle"], attested, bool(row["passkey"]), row["added"])


def _digest(token: str) -> bytes:
    return sha256(token.encode()).digest()
