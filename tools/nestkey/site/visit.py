"""The relying party's rules: what one browser may register, log in with and change."""

import secrets
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fido2 import cbor
from fido2.server import Fido2Server, reject_cross_origin
from fido2.utils import websafe_encode
from fido2.webauthn import (
    AttestationConveyancePreference,
    AttestedCredentialData,
    AuthenticationResponse,
    AuthenticatorData,
    PublicKeyCredentialHint,
    PublicKeyCredentialRpEntity,
    PublicKeyCredentialUserEntity,
    RegistrationResponse,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from nestkey.algorithms import BY_COSE, Algorithm, Family
from nestkey.ceremonies.verdicts import (
    MALFORMED,
    Verdict,
    algorithm_of,
    judge_attestation,
    judge_signature,
)
from nestkey.site.database import Account, Credential, Database, Session

RP = PublicKeyCredentialRpEntity(name="nestkey", id="localhost")
TIMEOUT_MS = 120_000
MAX_NAME_BYTES = 64
MAX_CREDENTIAL_ID_BYTES = 1023
HINTS = [PublicKeyCredentialHint.SECURITY_KEY]

Json = dict[str, Any]


class Refusal(Exception):
    """A request that the site turns down. `report` has the verdicts, if it got that far."""

    def __init__(
        self, message: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST, report: Json | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.report = report


class Visit:
    """One request from the browser that holds the cookie `token`, which a login replaces."""

    def __init__(self, database: Database, origin: str, token: str | None) -> None:
        self.database = database
        self.origin = origin
        self.token = token or secrets.token_urlsafe()

    def begin_registration(self, name: str, algorithms: Sequence[Algorithm], passkey: bool) -> Json:
        """Options for a new account. One with no name gets a passkey, or nothing would find it."""
        name = _clean_name(name)
        if not name:
            name, passkey = f"guest-{secrets.token_hex(4)}", True
        self._require_unused(name)
        return self._begin_creation("register", name, algorithms, passkey, [])

    def finish_registration(self, response: Json) -> Json:
        state = self._take_ceremony("register")
        auth_data, report = self._verify_creation(state, response)
        with self.database.transaction():
            self._require_unused(state["name"])
            account = self.database.add_account(state["name"])
            self._enter(self._keep(account, state, auth_data, response), by_login=False)
        return report

    def begin_upgrade(self, algorithms: Sequence[Algorithm], passkey: bool) -> Json:
        """Options for adding a hybrid credential. One fresh login authorises one."""
        account = self._fresh_session().credential.account
        if any(algorithm.family != Family.HYBRID for algorithm in algorithms):
            raise Refusal("An upgrade adds a hybrid credential.")
        # Excluding the classical credential would make the very key that holds it refuse.
        held = [held for held in self.database.credentials(account) if held.algorithm in algorithms]
        return self._begin_creation("upgrade", account.name, algorithms, passkey, held)

    def finish_upgrade(self, response: Json) -> Json:
        state = self._take_ceremony("upgrade")
        auth_data, report = self._verify_creation(state, response)
        with self.database.transaction():
            self._keep(self._fresh_session().credential.account, state, auth_data, response)
            self.database.spend_login(self.token)
        return report

    def begin_login(self, name: str, chosen: Sequence[object]) -> Json:
        """Options for a login by name, perhaps among `chosen` IDs, or else by passkey."""
        allowed = None
        if name := _clean_name(name):
            account = self.database.account(name)
            if account is None:
                raise Refusal(f"There is no account named “{name}”.", HTTPStatus.NOT_FOUND)
            allowed = [
                credential.attested
                for credential in self.database.credentials(account)
                if _accepted(credential)
                if not chosen or websafe_encode(credential.id) in chosen
            ]
            if not allowed:
                raise Refusal("The account does not accept that credential.", HTTPStatus.FORBIDDEN)
        options, state = self._server().authenticate_begin(
            allowed, user_verification=_verification(required=not name), hints=HINTS
        )
        ids = [attested.credential_id.hex() for attested in allowed or ()]
        self.database.begin_ceremony(self.token, "login", {"fido2": state, "allowed": ids})
        return dict(options)

    def finish_login(self, response: Json) -> Json:
        state = self._take_ceremony("login")
        with _refusing_malformed(), self.database.transaction():
            login = AuthenticationResponse.from_dict(response)
            credential = self._credential_of(login, state["allowed"])
            signed, auth_data = login.response, login.response.authenticator_data
            started = time.perf_counter()
            verdict = judge_signature(
                credential.attested.public_key,
                auth_data + signed.client_data.hash,
                signed.signature,
            )
            report = _report(credential.attested, auth_data, signed.signature, verdict, started)
            _require_valid(verdict, report)
            self._server().authenticate_complete(state["fido2"], [credential.attested], login)
            if not self.database.advance_counter(credential, auth_data.counter):
                message = "The signature counter did not go up, so the key may have been cloned."
                raise Refusal(message, HTTPStatus.FORBIDDEN)
            self._enter(credential, by_login=True)
        return report | {"registration": self.database.registration(credential)}

    def refuse_classical(self, refuse: bool) -> None:
        """It takes a hybrid login: that proves a way back in, and no classical key can undo it."""
        with self.database.transaction():
            used = self._fresh_session().credential
            if used.algorithm.family != Family.HYBRID:
                raise Refusal("Log in with a hybrid credential first.", HTTPStatus.FORBIDDEN)
            self.database.set_refuses_classical(used.account, refuse)
            for credential in self.database.credentials(used.account):
                if not _accepted(credential):
                    self.database.close_sessions_of(credential)

    def remove_credential(self, credential_id: str) -> None:
        """It takes a login with a credential that stays, which proves a way back in."""
        with self.database.transaction():
            used = self._fresh_session().credential
            held = {websafe_encode(it.id): it for it in self.database.credentials(used.account)}
            if credential_id not in held:
                raise Refusal("The account has no such credential.", HTTPStatus.NOT_FOUND)
            if held[credential_id].id == used.id:
                raise Refusal("Log in with another credential first.", HTTPStatus.FORBIDDEN)
            if used.account.refuses_classical and used.algorithm.family != Family.HYBRID:
                raise Refusal("Log in with a hybrid credential first.", HTTPStatus.FORBIDDEN)
            self.database.remove_credential(held[credential_id])

    def require_account(self, name: str) -> None:
        session = self.database.session(self.token)
        if session and session.credential.account.name != name:
            message = f"Another tab has logged in as “{session.credential.account.name}”"
            raise Refusal(f"{message}, so nothing was changed.", HTTPStatus.CONFLICT)

    def log_out(self) -> None:
        self.database.close_session(self.token)
        self.token = secrets.token_urlsafe()

    def account(self) -> Json | None:
        """What the page shows of the account that this browser is logged in to."""
        session = self.database.session(self.token)
        if session is None:
            return None
        account = session.credential.account
        return {
            "name": account.name,
            "refuses_classical": account.refuses_classical,
            "fresh": session.fresh,
            "credentials": [
                {
                    "id": websafe_encode(credential.id),
                    "tag": _tag(credential.user_handle),
                    "added": credential.added,
                    "algorithm": credential.algorithm.name,
                    "family": credential.algorithm.family,
                    "passkey": credential.passkey,
                    "accepted": _accepted(credential),
                    "current": credential.id == session.credential.id,
                }
                for credential in self.database.credentials(account)
            ],
        }

    def _server(self, algorithms: Sequence[Algorithm] = ()) -> Fido2Server:
        return Fido2Server(
            RP,
            attestation=AttestationConveyancePreference.DIRECT,
            allowed_algorithms=[algorithm.cose for algorithm in algorithms],
            verify_origin=lambda origin: origin == self.origin,
            verify_top_origin=reject_cross_origin,
            timeout=TIMEOUT_MS,
        )

    def _begin_creation(
        self,
        kind: str,
        name: str,
        algorithms: Sequence[Algorithm],
        passkey: bool,
        excluded: Sequence[Credential],
    ) -> Json:
        # A key overwrites the passkey that has the same user handle. With a handle for each
        # credential, an upgrade that fails half-way leaves the old passkey working.
        user_handle = secrets.token_bytes(32)
        # The browser's list of passkeys shows this, so it tells apart two of one algorithm.
        kinds = [algorithms[0].name] if len(algorithms) == 1 else []
        label = f"{name} ({', '.join([*kinds, _tag(user_handle)])})"
        options, state = self._server(algorithms).register_begin(
            PublicKeyCredentialUserEntity(id=user_handle, name=name, display_name=label),
            credentials=[credential.attested for credential in excluded],
            resident_key_requirement=(
                ResidentKeyRequirement.REQUIRED if passkey else ResidentKeyRequirement.DISCOURAGED
            ),
            user_verification=_verification(required=passkey),
            hints=HINTS,
        )
        kept = {"fido2": state, "name": name, "user_handle": user_handle.hex(), "passkey": passkey}
        self.database.begin_ceremony(self.token, kind, kept)
        return dict(options)

    def _verify_creation(self, state: Json, response: Json) -> tuple[AuthenticatorData, Json]:
        with _refusing_malformed():
            registration = RegistrationResponse.from_dict(response)
            attestation = registration.response.attestation_object
            attested = attestation.auth_data.credential_data
            if attested is None or attested.credential_id != registration.raw_id:
                raise ValueError("The credential ID does not match.")
            if len(attested.credential_id) > MAX_CREDENTIAL_ID_BYTES:
                raise ValueError("The credential ID is too long.")
            _require_offered(
                algorithm_of(attested.public_key), state["fido2"]["allowed_algorithms"]
            )
            auth_data = self._server().register_complete(state["fido2"], registration)
            started = time.perf_counter()
            verdict = judge_attestation(attestation, registration.response.client_data.hash)
            signature = attestation.att_stmt.get("sig", b"")
            report = _report(attested, auth_data, signature, verdict, started)
        if verdict.valid is not None:
            _require_valid(verdict, report)
        return auth_data, report

    def _keep(
        self, account: Account, state: Json, auth_data: AuthenticatorData, response: Json
    ) -> Credential:
        assert auth_data.credential_data is not None
        user_handle = bytes.fromhex(state["user_handle"])
        credential = Credential(account, user_handle, auth_data.credential_data, state["passkey"])
        if self.database.credential(credential.id):
            raise Refusal("That credential is registered already.", HTTPStatus.CONFLICT)
        self.database.add_credential(credential, auth_data.counter, _signed_part(response))
        return credential

    def _credential_of(self, login: AuthenticationResponse, allowed: list[str]) -> Credential:
        credential = self.database.credential(login.raw_id)
        if credential is None or (allowed and credential.id.hex() not in allowed):
            raise Refusal("That credential is not registered for this login.", HTTPStatus.FORBIDDEN)
        user_handle = login.response.user_handle
        if (user_handle or not allowed) and user_handle != credential.user_handle:
            raise Refusal("The credential belongs to another user.", HTTPStatus.FORBIDDEN)
        if not _accepted(credential):
            raise Refusal("This account refuses classical logins.", HTTPStatus.FORBIDDEN)
        return credential

    def _enter(self, credential: Credential, by_login: bool) -> None:
        self.log_out()
        self.database.open_session(self.token, credential, by_login)

    def _fresh_session(self) -> Session:
        session = self.database.session(self.token)
        if session is None or not session.fresh:
            raise Refusal("Changing the account takes a fresh login.", HTTPStatus.FORBIDDEN)
        return session

    def _take_ceremony(self, kind: str) -> Json:
        state = self.database.take_ceremony(self.token, kind)
        if state is None:
            raise Refusal("The challenge was used already, or has expired. Start again.")
        return state

    def _require_unused(self, name: str) -> None:
        if self.database.account(name):
            raise Refusal(f"The name “{name}” is taken.", HTTPStatus.CONFLICT)


def _clean_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip()
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name):
        raise Refusal("A name cannot hold control characters.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise Refusal(f"A name is at most {MAX_NAME_BYTES} bytes long.")
    return name


def _signed_part(registration: Json) -> Json:
    """The members that were verified. The rest may be anything, even an extension's secret."""
    signed = {it: registration["response"][it] for it in ("clientDataJSON", "attestationObject")}
    credential_id = registration["rawId"]
    return {"id": credential_id, "rawId": credential_id, "type": "public-key", "response": signed}


def _tag(user_handle: bytes) -> str:
    """A credential's short name. Its ID will not do, since that is unknown until it is made."""
    return f"#{user_handle[:2].hex()}"


def _accepted(credential: Credential) -> bool:
    classical = credential.algorithm.family == Family.CLASSICAL
    return not (classical and credential.account.refuses_classical)


def _verification(required: bool) -> UserVerificationRequirement:
    levels = UserVerificationRequirement
    return levels.REQUIRED if required else levels.DISCOURAGED


def _require_offered(made: Algorithm | None, offered: list[int]) -> None:
    if made is None or made.cose not in offered:
        wanted = " or ".join(BY_COSE[cose].name for cose in offered)
        instead = made.name if made else "an unknown algorithm"
        raise Refusal(f"This browser or key cannot do {wanted}: it answered with {instead}.")


def _require_valid(verdict: Verdict, report: Json) -> None:
    if not verdict.valid:
        raise Refusal(f"The signature is refused: {verdict.note}.", HTTPStatus.FORBIDDEN, report)


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        cause = str(error) if type(error) is ValueError else "It is malformed."
        raise Refusal(f"The response is refused. {cause}") from None


def _report(
    attested: AttestedCredentialData,
    auth_data: AuthenticatorData,
    signature: bytes,
    verdict: Verdict,
    started: float,
) -> Json:
    algorithm = BY_COSE[attested.public_key.ALGORITHM]
    return {
        "verify_ms": (time.perf_counter() - started) * 1000,
        "algorithm": algorithm.name,
        "family": algorithm.family,
        "public_key_bytes": len(cbor.encode(attested.public_key)),
        "signature_bytes": len(signature),
        "credential_id_bytes": len(attested.credential_id),
        "attested_credential_data": websafe_encode(attested),
        "counter": auth_data.counter,
        "user_verified": auth_data.is_user_verified(),
        "backup_eligible": auth_data.is_backup_eligible(),
        "backed_up": auth_data.is_backed_up(),
        "verdict": verdict.as_json(),
    }
