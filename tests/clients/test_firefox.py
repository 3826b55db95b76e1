"""Firefox on our site, with a key that lists the post-quantum algorithms."""

import socket

import pytest
from marionette_driver.marionette import Marionette

from page import Page
from processes import in_background


@pytest.fixture
def browser(need, key, attached, site, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    preferences = {
        "marionette.port": port,
        "focusmanager.testmode": "true",
        "security.webauthn.always_allow_direct_attestation": "true",
    }
    (profile := folder / "profile").mkdir()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{a}", {b});\n' for a, b in preferences.items())
    )
    command = [
        need("firefox-esr"),
        "--headless",
        "--marionette",
        "--no-remote",
        "--profile",
        profile,
    ]
    with in_background(command, env=attached | {"HOME": str(folder)}):
        browser = Marionette(port=port)
        browser.start_session(timeout=120)
        browser.navigate(site)
        yield browser
        browser.delete_session()


def test_it_registers_the_classical_algorithms_and_the_page_explains_the_rest(browser, interop):
    page = Page(browser.execute_script)
    assert page.press("#register", "best", "best") in (
        "Registered with ES256.",
        "Registered with Ed25519.",
    )
    page.press("#logout")
    version = browser.session_capabilities["browserVersion"]
    interop("Firefox: register and log in", version, lambda it: page.registers_and_logs_in(it.name))
