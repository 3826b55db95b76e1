"""Relying-party libraries that we did not write."""

from importlib.metadata import version

import pytest
import webauthn
from fido2.client import DefaultClientDataCollector, Fido2Client
from fido2.server import Fido2Server, reject_cross_origin
from fido2.utils import websafe_decode
from webauthn.helpers.exceptions import WebAuthnException

from nestkey.ceremonies.client import RP_ID
from nestkey.verifier import register_hybrids
from nestkey.verifier import webauthn as adapter

ORIGIN = f"https://{RP_ID}"


def ceremonies(key, algorithm):
    """A registration and a login that python-fido2's server accepts, each with its challenge."""
    register_hybrids()
    server = Fido2Server(
        {"id": RP_ID, "name": "Site"},
        attestation="direct",
        verify_top_origin=reject_cross_origin,
        allowed_algorithms=[algorithm.cose],
    )
    client = Fido2Client(key.device(), DefaultClientDataCollector(ORIGIN))
    options, first = server.register_begin(
        {"id": b"1", "name": "name"}, user_verification="discouraged"
    )
    made = client.make_credential(options.public_key)
    credentials = [server.register_complete(first, made).credential_data]
    options, second = server.authenticate_begin(credentials, user_verification="discouraged")
    login = client.get_assertion(options.public_key).get_response(0)
    server.authenticate_complete(second, credentials, login)
    return [
        (dict(it), websafe_decode(state["challenge"]))
        for it, state in ((made, first), (login, second))
    ]


def test_python_fido2(key, interop):
    interop("python-fido2, with our verifier", version("fido2"), lambda it: ceremonies(key, it))


@pytest.mark.parametrize(
    ("title", "library"),
    [("py_webauthn: verify", webauthn), ("py_webauthn, with our adapter", adapter)],
    ids=["alone", "adapter"],
)
def test_py_webauthn(key, interop, title, library):
    def verifies(algorithm):
        made, login = (
            {
                "credential": it,
                "expected_challenge": challenge,
                "expected_rp_id": RP_ID,
                "expected_origin": ORIGIN,
            }
            for it, challenge in ceremonies(key, algorithm)
        )
        try:
            known = library.verify_registration_response(
                **made, supported_pub_key_algs=[algorithm.cose]
            )
        except WebAuthnException:
            return False
        assert known.fmt == "packed"
        return library.verify_authentication_response(
            **login,
            credential_public_key=known.credential_public_key,
            credential_current_sign_count=known.sign_count,
        )

    interop(title, version("webauthn"), verifies)
