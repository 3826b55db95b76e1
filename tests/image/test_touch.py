"""Requests that wait for a press before they answer, and the one that must not."""

import pytest
from fido2.ctap1 import ApduError, Ctap1
from fido2.ctap2.pin import ClientPin
from fido2.hid import CTAPHID, TYPE_INIT

from nestkey.ceremonies.client import descriptor, log_in, register
from nestkey.device.vendor import Setting
from rig import ERR, ES256, HYBRID_87, PIN, owner_sets, refused, replug


@pytest.mark.parametrize("site", [".dummy", "make.me.blink"])
def test_a_client_can_have_the_user_pick_a_key(key, ctap, site):
    for presses, status in enumerate([ERR.PIN_NOT_SET, ERR.PIN_INVALID], 1):
        with refused(status):
            register(ctap, ES256, site, pin_uv_param=b"", pin_uv_protocol=1)
        assert len(key.presses) == presses
        if presses == 1:
            ClientPin(ctap).set_pin(PIN)
    ctap.selection()
    assert len(key.presses) == 3


def test_an_excluded_credential_is_admitted_only_after_a_press(key, ctap):
    credential, _ = register(ctap, HYBRID_87)
    with refused(ERR.CREDENTIAL_EXCLUDED):
        register(ctap, ES256, exclude_list=[descriptor(credential)])
    assert len(key.presses) == 2


def test_a_setting_changes_only_after_a_press(key, ctap):
    key.auto_touch = False
    with refused(ERR.USER_ACTION_TIMEOUT):
        owner_sets(ctap, Setting.ALGORITHMS, value=[ES256.cose])
    assert len(ctap.get_info().algorithms) == 8


def test_a_reset_takes_a_press_within_ten_seconds_of_power_up(key, ctap):
    credential, _ = register(ctap, ES256)
    key.wait(10_000)
    with refused(ERR.NOT_ALLOWED):
        ctap.reset()
    ctap = replug(key)
    ctap.reset()
    assert len(key.presses) == 2
    with refused(ERR.NO_CREDENTIALS):
        log_in(ctap, credential)


def test_u2f_polls_and_gets_no_keepalive(key, ctap):
    u2f, first = Ctap1(ctap.device), len(key.reports)
    with pytest.raises(ApduError):
        u2f.register(bytes(32), bytes(32))
    key.wait(200)
    u2f.register(bytes(32), bytes(32)).verify(bytes(32), bytes(32))
    key.auto_touch = False
    with pytest.raises(ApduError):
        u2f.register(bytes(32), bytes(32))
    assert len(key.presses) == 1
    assert not any(it.data[4] == TYPE_INIT | CTAPHID.KEEPALIVE for it in key.reports[first:])
