"""Reads the owner's attestation certificate and private key."""

from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fido2.cose import ES256
from fido2.webauthn import AttestationObject, AttestedCredentialData, AuthenticatorData

from nestkey import files
from nestkey.algorithms import COSE_ALG
from nestkey.ceremonies.verdicts import judge_attestation
from nestkey.cli.terminal import ask_secret, tell
from nestkey.device.vendor import Parameter
from nestkey.errors import Failure, Status

MAX_CERTIFICATE_BYTES = 2048
MAX_FILE_BYTES = files.MIB
SCALAR_BYTES = 32


def read_pair(certificate_path: Path, key_path: Path, aaguid: bytes) -> dict[int, bytes]:
    """The vendor parameters that install a certificate and its key, both in PEM files."""
    try:
        certificate = x509.load_pem_x509_certificate(_read(certificate_path))
        public_key = certificate.public_key()
    except (ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        raise _bad(
            f"{certificate_path} holds no readable PEM certificate in ASCII or UTF-8. "
            "`openssl x509 -inform DER` converts a DER file."
        ) from None
    private_key = _private_key(key_path)
    if private_key.public_key() != public_key:
        raise _bad(f"{key_path} is not the key of the first certificate in {certificate_path}.")
    der = certificate.public_bytes(serialization.Encoding.DER)
    if len(der) > MAX_CERTIFICATE_BYTES:
        raise _bad(f"the certificate has {len(der)} bytes, and {MAX_CERTIFICATE_BYTES} fit.")
    _warn_if_refused(der, private_key, aaguid)
    scalar = private_key.private_numbers().private_value.to_bytes(SCALAR_BYTES)
    return {Parameter.CERTIFICATE: der, Parameter.PRIVATE_KEY: scalar}


def _private_key(path: Path) -> ec.EllipticCurvePrivateKey:
    pem = _read(path)
    problem = f"{path} holds no readable PEM private key in ASCII or UTF-8."
    try:
        try:
            key = serialization.load_pem_private_key(pem, None)
        except TypeError:
            problem = f"the passphrase does not open {path}."
            passphrase = ask_secret(f"Passphrase of {path}")
            key = serialization.load_pem_private_key(pem, passphrase.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise _bad(problem) from None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
        raise _bad(f"{path} is not a P-256 key, which attestation needs.")
    return key


def _warn_if_refused(der: bytes, key: ec.EllipticCurvePrivateKey, aaguid: bytes) -> None:
    """Attest with the pair once here, and check that as a relying party would."""
    digest = bytes(32)
    credential = AttestedCredentialData.create(aaguid, b"trial", ES256({COSE_ALG: ES256.ALGORITHM}))
    auth_data = AuthenticatorData.create(digest, AuthenticatorData.FLAG.AT, 0, credential)
    signature = key.sign(auth_data + digest, ec.ECDSA(hashes.SHA256()))
    statement = {"alg": ES256.ALGORITHM, "sig": signature, "x5c": [der]}
    verdict = judge_attestation(AttestationObject.create("packed", auth_data, statement), digest)
    if cause := verdict.broken_rule if verdict.valid else verdict.note:
        tell(f"Warning: strict sites will refuse this certificate: {cause}.")


def _read(path: Path) -> bytes:
    return files.read(path, MAX_FILE_BYTES, "a PEM file")


def _bad(message: str) -> Failure:
    return Failure(message, Status.BAD_FILE)
