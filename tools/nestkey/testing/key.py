"""The virtual key behind python-fido2's client, with what a browser adds to that."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

from fido2.client import (
    ClientError,
    DefaultClientDataCollector,
    Fido2Client,
    PinRequiredError,
    UserInteraction,
)
from fido2.ctap import CtapError
from fido2.ctap2.base import Ctap2
from fido2.ctap2.pin import ClientPin
from fido2.hid import CtapHidDevice
from fido2.rpid import verify_rp_id
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import (
    Aaguid,
    AttestationConveyancePreference,
    AttestationObject,
    AuthenticatorAttachment,
    AuthenticatorData,
    AuthenticatorSelectionCriteria,
    AuthenticatorTransport,
    PublicKeyCredentialCreationOptions,
    PublicKeyCredentialDescriptor,
    PublicKeyCredentialParameters,
    PublicKeyCredentialRequestOptions,
    PublicKeyCredentialType,
    ResidentKeyRequirement,
    UserVerificationRequirement,
)

from nestkey.algorithms import BY_NAME, COSE_ALG
from nestkey.device.virtual import VirtualKey, find_program, scratch_folder

Options = Mapping[str, Any] | str | bytes
_Parsed = TypeVar("_Parsed", PublicKeyCredentialCreationOptions, PublicKeyCredentialRequestOptions)

_ORIGIN = re.compile(r"https?://(?P<host>[a-z0-9_.-]+)(:[0-9]+)?")
_DEFAULT_PORT = re.compile(r"(https://.*):443|(http://.*):80")
_MAX_USER_ID_LEN = 64
#: Where it is in a registration's authenticator data.
_AAGUID = slice(37, 53)
#: What a browser asks for, of the key's algorithms, if the relying party's list is empty.
_DEFAULT_ALGORITHM = PublicKeyCredentialParameters(
    type=PublicKeyCredentialType.PUBLIC_KEY, alg=BY_NAME["ES256"].cose
)


class WebAuthnError(Exception):
    """A refusal. `name` is that of the exception that a browser would throw."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(name, message)
        self.name, self.message = name, message

    def __str__(self) -> str:
        return f"{self.name}: {self.message}"


class TestKey:
    """A security key that touches itself, plugged in within a `with` block.

    A key without a PIN is given `pin`, which is then entered whenever it is needed. With
    `pin=None` it cannot verify its user. `store` names a file that keeps its credentials.
    """

    __test__ = False  # For pytest, which goes by the name.

    def __init__(self, *, pin: str | None = "246810", store: str | PathLike[str] | None = None):
        self._user = _User(pin)
        self._store = None if store is None else Path(store)
        self._running = ExitStack()
        self._has_pin = False
        self._device: CtapHidDevice | None = None

    def __enter__(self) -> Self:
        with ExitStack() as running:
            folder = running.enter_context(scratch_folder())
            key = running.enter_context(VirtualKey(find_program(), folder, store=self._store))
            self._device = running.enter_context(key.device())
            ctap = Ctap2(self._device)
            self._has_pin = ctap.info.options["clientPin"]
            if self._user.pin is not None and not self._has_pin:
                ClientPin(ctap).set_pin(self._user.pin)
                self._has_pin = True
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._device = None
        self._running.close()

    def create(self, options: Options, origin: str) -> dict[str, Any]:
        """Do what `navigator.credentials.create` does on a page at `origin`.

        `options` is WebAuthn's JSON form, as text or decoded, alone or under "publicKey". The
        result is what the credential's `toJSON` gives. A refusal raises `WebAuthnError`.
        """
        asked = _parse(PublicKeyCredentialCreationOptions, options)
        if not 1 <= len(asked.user.id) <= _MAX_USER_ID_LEN:
            raise WebAuthnError("TypeError", f"a user ID has 1 to {_MAX_USER_ID_LEN} bytes")
        selection = asked.authenticator_selection or AuthenticatorSelectionCriteria()
        if selection.authenticator_attachment == AuthenticatorAttachment.PLATFORM:
            raise WebAuthnError("NotAllowedError", "a security key is no platform authenticator")
        verification = self._possible(selection.user_verification)
        with _refusing_as_a_browser():
            extensions = dict(asked.extensions or {})
        _refuse_unsupported(extensions, "appid", "largeBlob.read", "largeBlob.write")
        # Only a passkey can have a large blob. python-fido2 would ask the key for one regardless.
        blobless = selection.resident_key == ResidentKeyRequirement.DISCOURAGED and (
            extensions.pop("largeBlob", None) is not None
        )
        if blobless and _input(asked.extensions, "largeBlob.support") == "required":
            raise WebAuthnError("NotAllowedError", "only a passkey can have a large blob")
        asked = replace(
            asked,
            rp=replace(asked.rp, id=_rp_id(asked.rp.id, origin)),
            pub_key_cred_params=_algorithms(asked.pub_key_cred_params),
            exclude_credentials=_understood(asked.exclude_credentials or []),
            authenticator_selection=replace(selection, user_verification=verification),
            extensions=extensions,
        )
        with _refusing_as_a_browser():
            made = self._client(origin).make_credential(asked)
        attestation = _conveyed(made.response.attestation_object, asked.attestation)
        credential = attestation.auth_data.credential_data
        assert credential is not None
        result = _as_json(made)
        result["response"] |= {
            "attestationObject": websafe_encode(attestation),
            "authenticatorData": websafe_encode(attestation.auth_data),
            "publicKeyAlgorithm": credential.public_key[COSE_ALG],
            "transports": ["usb"],
        }
        if blobless:
            result["clientExtensionResults"]["largeBlob"] = {"supported": False}
        return result

    def get(
        self, options: Options, origin: str, *, user_handle: str | None = None
    ) -> dict[str, Any]:
        """As `create`, for `navigator.credentials.get`.

        Of several passkeys it uses the newest, or the one whose user ID is `user_handle`, in
        base64url.
        """
        asked = _parse(PublicKeyCredentialRequestOptions, options)
        verification = self._possible(asked.user_verification)
        asked = replace(asked, rp_id=_rp_id(asked.rp_id, origin), user_verification=verification)
        _refuse_unsupported(asked.extensions, "credProps", "largeBlob.support")
        if asked.allow_credentials:
            asked = replace(asked, allow_credentials=_on_usb(asked.allow_credentials))
        with _refusing_as_a_browser():
            found = self._client(origin).get_assertion(asked)
            for index, assertion in enumerate(found.get_assertions()):
                user_id = (assertion.user or {}).get("id")
                if user_handle is None or user_id == websafe_decode(user_handle):
                    return _as_json(found.get_response(index))
        raise WebAuthnError("NotAllowedError", "the key has no passkey for that user")

    def _client(self, origin: str) -> Fido2Client:
        if self._device is None:
            raise RuntimeError("the key is not plugged in: use `with TestKey() as key`")
        if default := _DEFAULT_PORT.fullmatch(origin):
            origin = default[1] or default[2]
        return Fido2Client(self._device, DefaultClientDataCollector(origin), self._user)

    def _possible(
        self, wanted: UserVerificationRequirement | None
    ) -> UserVerificationRequirement | None:
        """A browser does without verification that is only preferred. python-fido2 would refuse."""
        if self._has_pin or wanted == UserVerificationRequirement.REQUIRED:
            return wanted
        return UserVerificationRequirement.DISCOURAGED


class _User(UserInteraction):
    def __init__(self, pin: str | None) -> None:
        self.pin = pin

    def request_pin(self, permissions: ClientPin.PERMISSION, rp_id: str | None) -> str | None:
        return self.pin


def _parse(kind: type[_Parsed], options: Options) -> _Parsed:
    try:
        fields = json.loads(options) if isinstance(options, str | bytes) else options
        return kind.from_dict(fields.get("publicKey") or fields)
    except (ValueError, TypeError, AttributeError) as error:
        message = f"the options are not the JSON form of {kind.__name__}: {error}"
        raise WebAuthnError("TypeError", message) from error


def _rp_id(named: str | None, origin: str) -> str:
    parts = _ORIGIN.fullmatch(origin)
    if parts is None:
        message = f"{origin!r} is not an origin such as 'https://example.org', with no path"
        raise WebAuthnError("TypeError", message)
    if parts["host"].rpartition(".")[2].isdigit():
        raise WebAuthnError("SecurityError", f"{parts['host']} is not a domain: try localhost")
    rp_id = parts["host"] if named is None else named
    if not verify_rp_id(rp_id, origin):
        rule = "it must be on https or localhost, and within that domain"
        raise WebAuthnError("SecurityError", f"{origin} may not use the RP ID {rp_id!r}: {rule}")
    return rp_id


def _algorithms(
    offered: Sequence[PublicKeyCredentialParameters],
) -> list[PublicKeyCredentialParameters]:
    usable = [it for it in offered if it.type]
    if offered and not usable:
        raise WebAuthnError("NotSupportedError", 'no algorithm has the type "public-key"')
    return usable or [_DEFAULT_ALGORITHM]


def _input(extensions: Any, path: str) -> Any:
    for name in path.split("."):
        extensions = extensions.get(name) if isinstance(extensions, Mapping) else None
    return extensions


def _refuse_unsupported(extensions: Mapping[str, Any] | None, *paths: str) -> None:
    """`paths` name the extensions' inputs that belong to the other ceremony."""
    for path in paths:
        if _input(extensions, path):
            raise WebAuthnError("NotSupportedError", f"{path} is not for this kind of ceremony")


def _on_usb(listed: Sequence[PublicKeyCredentialDescriptor]) -> list[PublicKeyCredentialDescriptor]:
    """A browser asks a key only for credentials that are listed with its transport, or none."""
    usb = AuthenticatorTransport.USB
    fit = [it for it in listed if not any(it.transports or []) or usb in (it.transports or [])]
    if not (usable := _understood(fit)):
        raise WebAuthnError("NotAllowedError", 'no allowed credential is a "public-key" on "usb"')
    return usable


def _understood(
    listed: Sequence[PublicKeyCredentialDescriptor],
) -> list[PublicKeyCredentialDescriptor]:
    """A browser ignores unknown types and transports. python-fido2 reads `None`, and then fails."""
    return [replace(it, transports=None) for it in listed if it.type]


@contextmanager
def _refusing_as_a_browser() -> Iterator[None]:
    try:
        yield
    except PinRequiredError as error:
        raise WebAuthnError("NotAllowedError", "the key has a PIN, and none was given") from error
    except ClientError as error:
        excluded = getattr(error.cause, "code", None) == CtapError.ERR.CREDENTIAL_EXCLUDED
        name = "InvalidStateError" if excluded else "NotAllowedError"
        raise WebAuthnError(name, str(error.cause or error.code.name)) from error
    except (ValueError, TypeError) as error:
        # python-fido2 reads the extensions' inputs only as it comes to them.
        raise WebAuthnError("TypeError", str(error)) from error


def _conveyed(
    attestation: AttestationObject, wanted: AttestationConveyancePreference | None
) -> AttestationObject:
    """A browser removes an attestation that was not asked for, and with it the key's model."""
    if wanted in (None, AttestationConveyancePreference.NONE):
        data = bytearray(attestation.auth_data)
        data[_AAGUID] = Aaguid.NONE
        return AttestationObject.create("none", AuthenticatorData(bytes(data)), {})
    return attestation


def _as_json(credential: Mapping[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = json.loads(json.dumps(credential, default=dict))
    return plain
