from hashlib import sha256

import pytest
from cryptography import x509
from fido2.ctap1 import APDU, ApduError, Ctap1
from fido2.webauthn import AttestedCredentialData

from nestkey.ceremonies.client import RP_ID, log_in, register
from rig import ES256, HYBRID_87

SITE, CHALLENGE = sha256(RP_ID.encode()).digest(), bytes(32)


@pytest.fixture
def u2f(ctap):
    return Ctap1(ctap.device)


def test_a_u2f_credential_works_over_both_protocols(ctap, u2f):
    assert u2f.get_version() == "U2F_V2"
    made = u2f.register(CHALLENGE, SITE)
    made.verify(SITE, CHALLENGE)
    u2f.authenticate(CHALLENGE, SITE, made.key_handle).verify(SITE, CHALLENGE, made.public_key)
    log_in(ctap, AttestedCredentialData.from_ctap1(made.key_handle, made.public_key))


def test_a_ctap2_credential_works_over_u2f(ctap, u2f):
    credential, _ = register(ctap, ES256)
    point = b"\x04" + credential.public_key[-2] + credential.public_key[-3]
    u2f.authenticate(CHALLENGE, SITE, credential.credential_id).verify(SITE, CHALLENGE, point)


@pytest.mark.parametrize(
    ("algorithm", "level", "site"), [(HYBRID_87, 1, SITE), (ES256, 3, SITE), (ES256, 1, bytes(32))]
)
def test_other_algorithms_protected_credentials_and_other_sites_are_unknown(
    ctap, u2f, algorithm, level, site
):
    credential, _ = register(ctap, algorithm, extensions={"credProtect": level})
    with pytest.raises(ApduError) as raised:
        u2f.authenticate(CHALLENGE, site, credential.credential_id)
    assert raised.value.code == APDU.WRONG_DATA


def test_certificates_do_not_link_registrations(u2f):
    made = (u2f.register(CHALLENGE, SITE) for _ in range(2))
    first, second = (x509.load_der_x509_certificate(it.certificate) for it in made)
    first.verify_directly_issued_by(first)
    assert first.public_key() != second.public_key()
