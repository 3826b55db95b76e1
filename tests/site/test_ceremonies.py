"""Registration and login: what the site accepts, and each thing that it must refuse."""

import pytest

from nestkey.algorithms import BY_NAME

from .scripted import UP, UV, ScriptedCredential, flip_last_bit

LIES = {
    "another port": ({"origin": "http://localhost:8001"}, "origin"),
    "a subdomain": ({"origin": "http://evil.localhost:8000"}, "origin"),
    "a frame": ({"cross_origin": True}, "top origin"),
    "another challenge": ({"challenge": bytes(32)}, "challenge"),
    "another RP ID": ({"rp_id": "example.com"}, "RP ID"),
    "another type": ({"type": "payment.get"}, "type"),
    "no touch": ({"flags": UV}, "Present"),
    "a bad signature": ({"damage": flip_last_bit}, "ML-DSA-44 did not verify"),
    "a short signature": ({"damage": lambda signature: signature[:-1]}, "2420 bytes"),
}


@pytest.mark.parametrize("algorithm", BY_NAME)
def test_registers_and_logs_in(visitor, new_visitor, algorithm):
    credential = visitor.register("alice", algorithm)
    answer = new_visitor().log_in("alice", credential).json
    report = answer["report"]
    halves = report["verdict"]["halves"]
    assert answer["account"]["name"] == "alice"
    assert report["algorithm"] == algorithm
    assert [half["valid"] for half in halves] == [True] * (2 if "hybrid" in algorithm else 1)
    assert sum(half["size"] for half in halves) == report["signature_bytes"]


@pytest.mark.parametrize(("lies", "cause"), LIES.values(), ids=LIES)
def test_refuses_a_registration_with(visitor, lies, cause):
    options = visitor.begin("register", name="alice", algorithm="hybrid-44")
    answer = ScriptedCredential("hybrid-44").create(options, **lies)
    assert cause in visitor.post("register/finish", answer).json["error"]
    assert visitor.post("login/begin", name="alice").status_code == 404


@pytest.mark.parametrize(("lies", "cause"), LIES.values(), ids=LIES)
def test_refuses_a_login_with(visitor, new_visitor, lies, cause):
    credential = visitor.register("alice", "hybrid-44")
    stranger = new_visitor()
    assert cause in stranger.log_in("alice", credential, **lies).json["error"]
    assert stranger.account is None


def test_a_refusal_shows_which_half_failed(visitor):
    credential = visitor.register("alice", "hybrid-65")
    verdict = visitor.log_in("alice", credential, damage=flip_last_bit).json["report"]["verdict"]
    assert [(half["name"], half["valid"]) for half in verdict["halves"]] == [
        ("ECDSA", True),
        ("ML-DSA-65", False),
    ]


def test_accepts_a_registration_without_attestation_and_says_so(visitor):
    options = visitor.begin("register", name="alice", algorithm="hybrid-87")
    answer = ScriptedCredential("hybrid-87").create(options, attest=False)
    assert visitor.post("register/finish", answer).json["report"]["verdict"]["valid"] is None


def test_refuses_an_unattested_hybrid_key_that_could_never_log_in(visitor):
    options = visitor.begin("register", name="alice", algorithm="hybrid-87")
    credential = ScriptedCredential("hybrid-87")
    credential.public_key[-1] += b"!"
    answer = credential.create(options, attest=False)
    assert "malformed" in visitor.post("register/finish", answer).json["error"]
    assert visitor.post("login/begin", name="alice").status_code == 404


def test_says_when_the_key_answers_with_another_algorithm(visitor):
    options = visitor.begin("register", name="alice", algorithm="hybrid-87")
    error = visitor.post("register/finish", ScriptedCredential("ES256").create(options)).json
    assert error["error"] == "This browser or key cannot do hybrid-87: it answered with ES256."


def test_a_challenge_works_once_even_with_no_counter(visitor):
    credential = ScriptedCredential("ES256")
    options = visitor.begin("register", name="alice", algorithm="ES256")
    visitor.post("register/finish", credential.create(options, counter=0))
    answer = credential.get(visitor.begin("login", name="alice"), counter=0)
    cookie = visitor.cookie
    assert visitor.post("login/finish", answer).status_code == 200
    visitor.client.set_cookie(cookie.key, cookie.value)
    assert "used already" in visitor.post("login/finish", answer).json["error"]


@pytest.mark.parametrize("backup", [0x00, 0x08, 0x18])
def test_the_backup_flags_are_reported_and_a_counter_of_0_logs_in_again(visitor, backup):
    credential, honest = ScriptedCredential("ES256"), {"counter": 0, "flags": 0x05 | backup}
    options = visitor.begin("register", name="alice", algorithm="ES256")
    answers = [visitor.post("register/finish", credential.create(options, **honest))]
    answers += [visitor.log_in("alice", credential, **honest) for _ in range(2)]
    for report in (answer.json["report"] for answer in answers):
        assert (report["backup_eligible"], report["backed_up"]) == (backup > 0, backup == 0x18)


def test_a_failed_attempt_uses_the_challenge_up(visitor):
    credential = visitor.register("alice", "ES256")
    options = visitor.begin("login", name="alice")
    visitor.post("login/finish", credential.get(options, damage=flip_last_bit))
    assert "used already" in visitor.post("login/finish", credential.get(options)).json["error"]


def test_a_challenge_expires(visitor, wait):
    credential = visitor.register("alice", "ES256")
    options = visitor.begin("login", name="alice")
    wait(301)
    assert "expired" in visitor.post("login/finish", credential.get(options)).json["error"]


def test_a_challenge_belongs_to_one_browser(visitor, new_visitor):
    credential = visitor.register("alice", "ES256")
    answer = credential.get(visitor.begin("login", name="alice"))
    assert new_visitor().post("login/finish", answer).status_code == 400
    assert visitor.post("login/finish", answer).status_code == 200


@pytest.mark.parametrize("counter", [0, 6, 7])
def test_refuses_a_counter_that_does_not_go_up(visitor, counter):
    credential = visitor.register("alice", "ES256")
    assert visitor.log_in("alice", credential, counter=7).status_code == 200
    assert "cloned" in visitor.log_in("alice", credential, counter=counter).json["error"]
    assert visitor.log_in("alice", credential, counter=8).status_code == 200


def test_another_accounts_credential_does_not_answer_for_a_name(visitor):
    visitor.register("alice", "ES256")
    mallory = visitor.register("mallory", "ES256")
    assert visitor.log_in("alice", mallory).status_code == 403


def test_a_credential_id_cannot_be_claimed_twice(visitor):
    credential = visitor.register("alice", "ES256")
    options = visitor.begin("register", name="mallory", algorithm="ES256")
    assert visitor.post("register/finish", credential.create(options)).status_code == 409
    assert visitor.post("login/begin", name="mallory").status_code == 404


def test_the_first_of_two_registrations_of_a_name_wins(visitor, new_visitor):
    options = visitor.begin("register", name="alice", algorithm="ES256")
    new_visitor().register("Alice", "ES256")
    answer = ScriptedCredential("ES256").create(options)
    assert visitor.post("register/finish", answer).status_code == 409


def test_with_no_name_a_passkey_registers_and_logs_in(visitor, new_visitor):
    assert visitor.begin("register")["authenticatorSelection"]["residentKey"] == "required"
    credential = visitor.register("", "hybrid-44")
    assert new_visitor().log_in("", credential).json["account"]["name"] == visitor.account["name"]


def test_a_login_with_no_name_needs_the_pin_and_the_right_user(visitor):
    credential = visitor.register("alice", "ES256", passkey=True)
    assert "verifi" in visitor.log_in("", credential, flags=UP).json["error"]
    for credential.user_handle in (None, "AAAA"):
        assert "another user" in visitor.log_in("", credential).json["error"]


@pytest.mark.parametrize("name", ["<img src=x>", "'; DROP TABLE accounts; --", "%", "名前 😀"])
def test_a_name_stays_text(visitor, name):
    visitor.register("bob", "ES256")
    credential = visitor.register(name, "ES256")
    assert visitor.log_in(name, credential).json["account"]["name"] == name


def test_a_name_is_found_however_it_is_typed(visitor):
    credential = visitor.register("Zo\u00eb", "ES256")
    assert visitor.log_in(" zoe\u0308 ", credential).json["account"]["name"] == "Zo\u00eb"


@pytest.mark.parametrize("name", ["a" * 65, "é" * 33, "a\0b", "a\nb", "\ud800", 7, None, ["a"]])
def test_refuses_an_unusable_name(visitor, name):
    assert visitor.post("register/begin", name=name).status_code == 400


@pytest.mark.parametrize("kind", ["register", "login"])
@pytest.mark.parametrize("junk", [None, 1, True, "", "AAAA", "é", "oWNmbXT2", [], [1], {"a": 1}])
def test_a_response_with_junk_in_any_member_gets_no_server_error(visitor, kind, junk):
    known = visitor.register("alice", "ES256")
    members = ["clientDataJSON", "attestationObject", "authenticatorData", "signature"]
    for member in ["id", "rawId", "response", *members]:
        if kind == "login":
            answer = known.get(visitor.begin(kind, name="alice"))
        else:
            answer = ScriptedCredential("ES256").create(visitor.begin(kind, name="bob"))
        parent = answer["response"] if member in members else answer
        if member in parent:
            parent[member] = junk
            assert visitor.post(f"{kind}/finish", answer).status_code in (400, 403), member
