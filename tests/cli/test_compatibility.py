"""The settings for older clients, and knowing a nestkey in every setting."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

from nestkey.ceremonies.client import log_in, register
from nestkey.ceremonies.verdicts import judge_attestation
from nestkey.device import vendor
from nestkey.errors import Status
from rig import HYBRID_87, connect


def test_compatibility_hides_the_choice_of_algorithms_and_gives_it_back(key, nestkey):
    credential, _ = register(connect(key), HYBRID_87)
    shown = nestkey("config", "compatibility", "on", "--json")
    assert shown["compatibility"] and set(shown["algorithms"]) == {"ES256", "Ed25519"}
    log_in(connect(key), credential)
    assert "applies after" in nestkey("config", "algorithms", "hybrid-65")
    assert nestkey("config", "compatibility", "off", "--json")["algorithms"] == ["hybrid-65"]


def test_a_generated_certificate_breaks_no_rule(key, nestkey):
    assert nestkey("config", "attestation", "generated", "--json")["attestation"] == "generated"
    _, response = register(connect(key), HYBRID_87, challenge=bytes(32))
    verdict = judge_attestation(response, bytes(32))
    assert response.att_stmt["x5c"] and (verdict.valid, verdict.broken_rule) == (True, None)


def test_the_key_is_recognised_in_every_setting_even_with_a_makers_own_aaguid(key, nestkey):
    for switch, algorithms in product(["on", "off"], ["all", "classical", "post-quantum"]):
        nestkey("config", "algorithms", algorithms)
        nestkey("config", "compatibility", switch)
        assert nestkey("info", "--json")["name"] == "nestkey"
        ctap = connect(key)
        info = replace(ctap.info, aaguid=bytes(16))
        assert vendor.describe(SimpleNamespace(info=info, send_cbor=ctap.send_cbor))


def test_firmware_without_the_settings_is_named_before_any_touch(key, nestkey, monkeypatch):
    real = vendor.describe
    monkeypatch.setattr(vendor, "describe", lambda it: replace(real(it), compatibility=None))
    for setting in ("compatibility", "on"), ("attestation", "generated"):
        output = nestkey("config", *setting, status=Status.REFUSED)
        assert "Update the key" in output and "Touch" not in output
    assert "Touch" not in nestkey("config", "compatibility", "off")
