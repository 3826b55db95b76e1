"""Sessions, the upgrade to a hybrid, and refusing classical logins."""

import sqlite3
from contextlib import closing

import pytest
from fido2.utils import websafe_encode

from .scripted import ScriptedCredential


@pytest.fixture
def classical(visitor):
    credential = visitor.register("alice", "ES256", passkey=True)
    visitor.log_in("alice", credential)
    return credential


def test_a_login_replaces_the_cookie_and_a_logout_ends_the_session(visitor, classical, new_visitor):
    before = visitor.cookie
    visitor.log_in("alice", classical)
    during = visitor.cookie
    assert (during.http_only, during.same_site) == (True, "Strict")
    thief = new_visitor()
    thief.client.set_cookie(before.key, before.value)
    assert thief.account is None
    thief.client.set_cookie(during.key, during.value)
    assert thief.account["name"] == "alice"
    visitor.post("logout")
    assert thief.account is None


def test_a_session_expires(wait, visitor, classical):
    wait(12 * 3600 - 1)
    assert visitor.account
    wait(2)
    assert visitor.account is None


def test_a_classical_login_authorises_one_hybrid(visitor, classical):
    hybrid = visitor.upgrade()
    assert visitor.post("upgrade/begin", algorithm="hybrid-65").status_code == 403
    assert visitor.log_in("alice", hybrid).json["report"]["algorithm"] == "hybrid-44"


def test_an_upgrade_leaves_the_old_passkey_on_the_key(visitor, classical):
    options = visitor.begin("upgrade", algorithm="hybrid-44", passkey=True)
    assert options["user"]["id"] != classical.user_handle
    assert options["excludeCredentials"] == []


def test_an_upgrade_needs_a_login(visitor):
    assert visitor.post("upgrade/begin", algorithm="hybrid-44").status_code == 403
    visitor.register("alice", "ES256")
    assert visitor.post("upgrade/begin", algorithm="hybrid-44").status_code == 403


def test_an_upgrade_needs_a_recent_login(wait, visitor, classical):
    wait(200)
    options = visitor.begin("upgrade", algorithm="hybrid-44")
    wait(200)
    answer = ScriptedCredential("hybrid-44").create(options)
    assert "fresh login" in visitor.post("upgrade/finish", answer).json["error"]


def test_an_upgrade_adds_only_a_hybrid(visitor, classical):
    assert visitor.post("upgrade/begin", algorithm="ES256").status_code == 400
    options = visitor.begin("register", name="bob", algorithm="ES256")
    answer = ScriptedCredential("ES256").create(options)
    assert visitor.post("upgrade/finish", answer).status_code == 400
    assert len(visitor.account["credentials"]) == 1


def test_only_a_hybrid_login_can_refuse_classical_ones(visitor, classical):
    visitor.upgrade()
    visitor.log_in("alice", classical)
    assert "hybrid" in visitor.post("policy", refuse_classical=True).json["error"]


def test_refusing_classical_logins_closes_every_classical_way_in(visitor, classical, new_visitor):
    hybrid = visitor.upgrade()
    logged_in, half_way = new_visitor(), new_visitor()
    logged_in.log_in("alice", classical)
    begun = half_way.begin("login", name="alice")
    visitor.log_in("alice", hybrid)

    assert visitor.post("policy", refuse_classical=True).json["account"]["refuses_classical"]

    assert logged_in.account is None
    assert "refuses classical" in half_way.post("login/finish", classical.get(begun)).json["error"]
    assert "refuses classical" in half_way.log_in("", classical).json["error"]
    assert half_way.log_in("alice", classical).status_code == 403
    assert half_way.log_in("alice", hybrid).status_code == 200
    visitor.post("policy", refuse_classical=False)
    assert half_way.log_in("alice", classical).status_code == 200


@pytest.mark.parametrize("route", ["policy", "upgrade/begin", "remove"])
def test_a_page_that_shows_another_account_changes_nothing(visitor, route):
    visitor.log_in("bob", visitor.register("bob", "hybrid-44"))
    before = visitor.account
    assert visitor.post(route, account="alice", algorithm="hybrid-65").status_code == 409
    assert visitor.account == before


def test_a_credential_is_removed_only_after_a_login_with_another(visitor, classical, new_visitor):
    hybrid, stranger, elsewhere = visitor.upgrade(), new_visitor(), new_visitor()
    removal = {"credential": websafe_encode(classical.id)}
    assert visitor.post("remove", removal).status_code == 403
    visitor.log_in("alice", classical)
    assert "another credential" in visitor.post("remove", removal).json["error"]
    stranger.log_in("bob", stranger.register("bob", "ES256"))
    assert stranger.post("remove", removal).status_code == 404
    elsewhere.log_in("alice", classical)

    visitor.log_in("alice", hybrid)
    assert len(visitor.post("remove", removal).json["account"]["credentials"]) == 1
    assert elsewhere.account is None
    assert elsewhere.log_in("alice", classical).status_code == 403


def test_the_first_releases_database_gains_tables(visitor, classical, new_visitor, tmp_path):
    with closing(sqlite3.connect(tmp_path / "site.sqlite3")) as connection:
        connection.executescript("DROP TABLE credential_dates; DROP TABLE registrations")
    visitor = new_visitor()
    assert visitor.log_in("alice", classical).json["report"]["registration"] is None
    hybrid = visitor.upgrade()
    registration = visitor.log_in("alice", hybrid).json["report"]["registration"]
    assert set(registration) == {"id", "rawId", "type", "response"}
    assert registration["rawId"] == websafe_encode(hybrid.id)
    assert [bool(it["added"]) for it in visitor.account["credentials"]] == [True, False]
