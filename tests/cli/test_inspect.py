import base64
import json
from datetime import datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import AttestationObject, CollectedClientData

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies import inspection

from ..site.scripted import FOREIGN, ScriptedCredential, flip_last_bit

OPTIONS = {"challenge": "Y2hhbGxlbmdl", "user": {"id": "dXNlcg"}}


@pytest.fixture
def save(tmp_path):
    def save(name, document):
        (tmp_path / name).write_text(json.dumps(document))
        return tmp_path / name

    return save


@pytest.mark.parametrize("algorithm", [*BY_NAME, *FOREIGN])
def test_names_and_verifies_any_algorithm(nestkey, save, algorithm):
    family = BY_NAME[algorithm].family if algorithm in BY_NAME else "classical"
    credential = ScriptedCredential(algorithm)
    registration = save("registration.json", credential.create(OPTIONS))
    login = save("login.json", credential.get(OPTIONS))

    report = nestkey("inspect", registration, "--json")
    assert (report["algorithm"], report["family"]) == (algorithm, family)
    assert report["checks"]["attestation"]["valid"] is True
    report = nestkey("inspect", login, "--registration", registration, "--json")
    assert (report["algorithm"], report["checks"]["signature"]["valid"]) == (algorithm, True)
    report = nestkey("inspect", login, "--json")
    assert (report["family"], report["guessed"]) == (family, True)
    assert report["checks"]["signature"]["valid"] is None


def test_says_which_half_fails(nestkey, save):
    forged = ScriptedCredential("hybrid-44").create(OPTIONS, damage=flip_last_bit)
    output = nestkey("inspect", save("forged.json", forged), status=1)
    lines = [line.split()[:3] for line in output.splitlines()]
    assert ["ok", "ECDSA", "half"] in lines
    assert ["FAILED", "ML-DSA-44", "half"] in lines


@pytest.mark.parametrize(
    ("lies", "failed"),
    [
        ({"damage": flip_last_bit}, "signature"),
        ({"rp_id": "example.com"}, "site"),
        ({"counter": 1}, "counter"),
        ({"type": "webauthn.create"}, "type"),
    ],
)
def test_fails_a_login_that_does_not_fit_its_registration(nestkey, save, lies, failed):
    credential = ScriptedCredential("ES256")
    registration = save("registration.json", credential.create(OPTIONS))
    login = save("login.json", credential.get(OPTIONS, **lies))
    assert nestkey("inspect", login, "-r", registration, "--json", status=1)["failed"] == [failed]


def test_an_unknown_algorithm_is_decoded_and_not_called_verified(nestkey, save):
    credential = ScriptedCredential("ES256")
    credential.public_key = {1: 7, 3: -70000, -1: b"key"}
    report = nestkey("inspect", save("new.json", credential.create(OPTIONS)), "--json")
    assert (report["algorithm"], report["family"]) == ("COSE -70000", "unknown")
    assert report["checks"]["attestation"]["valid"] is None


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_a_file_as_windows_saves_it(nestkey, save, encoding):
    document = ScriptedCredential("ES256").create(OPTIONS)
    path = save("registration.json", document)
    clean = nestkey("inspect", path)
    path.write_text(json.dumps(document, indent=2), encoding=encoding, newline="\r\n")
    assert nestkey("inspect", path) == clean


def test_reads_padded_base64_and_standard_input(nestkey, save):
    document = ScriptedCredential("ML-DSA-44").create(OPTIONS)
    clean = nestkey("inspect", save("registration.json", document))
    for name, value in document["response"].items():
        document["response"][name] = base64.b64encode(websafe_decode(value)).decode()
    assert nestkey("inspect", "-", typed=[json.dumps(document)]) == clean


def test_text_from_the_file_sends_no_control_codes(nestkey, save):
    document = ScriptedCredential("ES256").create(OPTIONS, origin="https://a\x1b[2J\x9b\n.example")
    assert r"https://a\x1b[2J\x9b\n.example" in nestkey(
        "inspect", save("a.json", document), status=1
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\xfe", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * (2 << 20), "over 1 MiB"),
        (b"[]", 'no "response"'),
        (b'{"response": {}}', '"id" is missing'),
        (b'{"id": "AA", "response": {"clientDataJSON": "e30"}}', '"clientDataJSON" is damaged'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(nestkey, tmp_path, content, cause):
    (tmp_path / "bad.json").write_bytes(content)
    assert cause in nestkey("inspect", tmp_path / "bad.json", status=5)


def test_a_missing_file_and_a_folder_get_their_cause(nestkey, tmp_path):
    assert "No such file" in nestkey("inspect", tmp_path / "none.json", status=5)
    assert "directory" in nestkey("inspect", tmp_path, status=5)


def test_no_damage_to_a_registration_gives_a_traceback():
    document = ScriptedCredential("ES256").create(OPTIONS)
    outcomes = set()
    for member, text in list(document["response"].items()):
        good = websafe_decode(text)
        for place in range(len(good)):
            for byte in (0x00, 0x41, 0x61, 0x80, 0xA0, 0xF5, 0x22):
                damaged = good[:place] + bytes([byte]) + good[place + 1 :]
                response = document["response"] | {member: websafe_encode(damaged)}
                try:
                    ceremony = inspection.parse(
                        json.dumps(document | {"response": response}).encode()
                    )
                except inspection.Unreadable:
                    outcomes.add("unreadable")
                    continue
                report = json.loads(json.dumps(inspection.report(ceremony, None)))
                verified = report["checks"]["attestation"]["valid"] is True
                assert verified == (damaged == good)
                outcomes.add(verified)
    assert outcomes == {"unreadable", True, False}


SUBJECT = "CN=Test,OU=Authenticator Attestation,O=Test,C=US"
NOT_A_CA = x509.BasicConstraints(False, None)
#: Its identifier is as long as that of the basic constraints, and differs in the last byte.
SPARE = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.5.29.99"), b"\x30\x00")


def certified(subject=SUBJECT, extensions=(NOT_A_CA,), swap=("", ""), damage=bytes):
    """A registration whose certificate has the first hex string of `swap` replaced."""
    document = ScriptedCredential("ES256").create(OPTIONS)
    response = document["response"]
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(subject)
    dates = datetime(2020, 1, 1), datetime(2099, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    for extension in extensions:
        builder = builder.add_extension(extension, False)
    der = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.DER)
    auth_data = AttestationObject(websafe_decode(response["attestationObject"])).auth_data
    message = auth_data + CollectedClientData(websafe_decode(response["clientDataJSON"])).hash
    statement = {
        "alg": -7,
        "sig": damage(key.sign(message, ec.ECDSA(hashes.SHA256()))),
        "x5c": [der.replace(*map(bytes.fromhex, swap))],
    }
    attestation = AttestationObject.create("packed", auth_data, statement)
    response["attestationObject"] = websafe_encode(attestation)
    return document


@pytest.mark.parametrize(
    ("certificate", "rule"),
    [
        ({"subject": "CN=U2F EE Serial 1"}, "must have C set"),
        ({"subject": "CN=Test,OU=Other,O=Test,C=US"}, "must have OU"),
        ({"extensions": ()}, "Basic Constraints"),
        ({"extensions": (NOT_A_CA, SPARE), "swap": ("0603551d63", "0603551d13")}, "Duplicate"),
    ],
)
def test_a_bent_rule_is_reported_apart_from_the_signature(nestkey, save, certificate, rule):
    output = nestkey("inspect", "--strict", save("a.json", certified(**certificate)))
    assert rule in output and output.endswith("The signature was verified.\n")
    forged = save("b.json", certified(**certificate, damage=flip_last_bit))
    assert nestkey("inspect", forged, "--json", status=1)["verified"] is False


def test_a_certificate_is_sound_or_of_an_unknown_version(nestkey, save):
    assert "warning" not in nestkey("inspect", save("a.json", certified()))
    version_6 = certified(swap=("a003020102", "a003020105"))
    assert "malformed" in nestkey("inspect", save("b.json", version_6), status=1)


def test_the_last_line_and_strict_say_when_nothing_was_verified(nestkey, save):
    credential = ScriptedCredential("ES256")
    for document in credential.create(OPTIONS, attest=False), credential.get(OPTIONS):
        assert nestkey("inspect", save("a.json", document)).endswith("was NOT checked.\n")
        nestkey("inspect", "--strict", save("a.json", document), status=1)


def test_a_key_that_a_login_brings_along_is_not_taken_for_the_registered_one(nestkey, save):
    owner, impostor = ScriptedCredential("hybrid-44"), ScriptedCredential("hybrid-44")
    registration = save("registration.json", owner.create(OPTIONS))
    impostor.id = owner.id
    claimed = inspection.parse(json.dumps(impostor.create(OPTIONS)).encode()).credential
    claim = {inspection.CREDENTIAL_MEMBER: websafe_encode(claimed)}
    login = save("login.json", impostor.get(OPTIONS) | claim)

    assert nestkey("inspect", login).endswith("only with the public key in the same file.\n")
    report = nestkey("inspect", login, "--json")
    assert (report["public_key_from"], report["checks"]["credential"]["valid"]) == ("login", None)
    report = nestkey("inspect", login, "--registration", registration, "--json", status=1)
    assert (report["public_key_from"], report["verified"]) == ("registration", False)
    forged = save("forged.json", impostor.get(OPTIONS, damage=flip_last_bit) | claim)
    assert "FAILED to verify" in nestkey("inspect", forged, status=1)


def test_json_that_a_console_has_quoted_is_named_as_that(nestkey, save):
    quoted = json.dumps(ScriptedCredential("ES256").create(OPTIONS))
    assert "quoted string" in nestkey("inspect", save("a.json", quoted), status=5)


def test_only_names_that_dns_allows_are_tried_as_the_rp_id(nestkey, save, monkeypatch):
    hashed, sha256 = [], inspection.sha256
    monkeypatch.setattr(inspection, "sha256", lambda it: hashed.append(len(it)) or sha256(it))
    document = ScriptedCredential("ES256").create(OPTIONS, origin=f"https://{'a.' * 100_000}b")
    assert nestkey("inspect", save("a.json", document), "--json")["verified"]
    assert max(hashed) == 253


def test_an_attestation_of_a_million_items_is_refused(nestkey, save):
    document = ScriptedCredential("ES256").create(OPTIONS)
    document["response"]["attestationObject"] = websafe_encode(b"\x9a\0\x0a\0\0" + bytes(10 << 16))
    assert "64 KiB" in nestkey("inspect", save("a.json", document), status=5)
