"""Chromium on our site, through its own HID stack and its own dialogs."""

import os
import re
import subprocess
import sys
import time

import pytest
from fido2.ctap2.pin import ClientPin
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from typer.testing import CliRunner

import backups
from dev.checkout import ROOT
from nestkey.cli import app
from nestkey.device.virtual import wait_for_socket
from nestkey.site.browser import chromium_flags
from page import Page
from processes import in_background
from rig import PIN, connect


@pytest.fixture
def browser(need, attached, display, site, folder):
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    logging = ["--enable-logging", f"--log-file={folder}/log", "--vmodule=*device_event_log*=1"]
    for flag in *chromium_flags(), *logging, "--window-size=1200,1000", "--window-position=0,0":
        options.add_argument(flag)
    options.add_experimental_option("excludeSwitches", ["enable-logging", "log-level"])
    service = webdriver.ChromeService(need("chromedriver"), env=attached | display)
    with webdriver.Chrome(options, service) as browser:
        browser.get(site)
        yield browser


@pytest.fixture
def page(browser):
    return Page(browser.execute_script)


@pytest.fixture
def user(need, display, folder, page):
    """Answers the dialog that Chromium's log says is showing."""
    answered = 0

    def xdotool(*arguments):
        subprocess.check_call([need("xdotool"), *arguments], env=os.environ | display)

    def answer(cancel=False):
        nonlocal answered
        steps = re.findall(r"UI step: (\w+)", (folder / "log").read_text(errors="replace"))
        if len(steps) > answered:
            answered = len(steps)
            time.sleep(1.5)  # A new dialog ignores input for a moment.
            if cancel:
                xdotool("key", "Escape")
            elif steps[-1] == "kClientPinEntry":
                xdotool("type", f"{PIN}\n")
            elif steps[-1] in ("kSelectAccount", "kSelectSingleAccount"):
                xdotool("key", "Return")
            print(steps[-1])

    xdotool("mousemove", "10", "900", "click", "1")
    return answer


def test_every_algorithm_registers_and_logs_in(key, browser, page, interop):
    version = browser.capabilities["browserVersion"]
    interop(
        "Chromium: register and log in", version, lambda it: page.registers_and_logs_in(it.name)
    )


def test_a_passkey_with_a_pin_logs_in_with_no_name_and_derives_a_secret(key, page, user):
    ClientPin(connect(key)).set_pin(PIN)
    page.click("#passkey")
    page.click("#prf")
    name = "<b>name</b>"
    assert page.press("#register", name, meanwhile=user) == "Registered with hybrid-87."
    secrets = set()
    for _ in range(2):
        page.press("#logout")
        assert page.press("#login", "", meanwhile=user) == "Logged in with hybrid-87."
        assert page.text("account-name") == name
        assert re.search(r"PIN checked\s+yes", page.text("figures"), re.IGNORECASE)
        secrets.add(re.search(r"\b[0-9a-f]{12}\b", page.text("figures"))[0])
    assert len(secrets) == 1


def test_a_restored_passkey_logs_in_on_another_key_with_the_same_secret(key, page, user):
    def shown():
        figures = page.text("figures").lower()
        flags = [re.search(rf"\({flag}\)\s+(\w+)", figures)[1] for flag in ("be", "bs")]
        assert re.search(r"counter\s+0 ", figures)
        return flags, re.findall(r"\b[0-9a-f]{12}\b", figures)

    def log_in():
        page.press("#logout")
        assert page.press("#login", "", meanwhile=user) == "Logged in with hybrid-87."
        return shown()

    backups.pinned(key)
    backups.turn_on(key)
    page.click("#passkey")
    page.click("#prf")
    assert page.press("#register", "name", meanwhile=user) == "Registered with hybrid-87."
    flags, [secret] = log_in()
    assert flags == ["yes", "no"]
    file = backups.create(connect(key))

    key.stop()
    key.store.unlink()
    key.start()
    assert backups.restore(backups.pinned(key), file, backups.SEED).passkeys_added == 1
    assert log_in() == (["yes", "yes"], [secret])


def test_a_second_factor_can_be_backed_up_though_compatibility_is_on(key, page, user):
    """Chromium would rather register by U2F than ask for the PIN."""
    backups.pinned(key)
    backups.turn_on(key)
    command = ["config", "compatibility", "on", "--key", str(key.socket)]
    assert CliRunner().invoke(app, command, f"{PIN}\n").exit_code == 0
    assert page.press("#register", "name", "ES256", meanwhile=user) == "Registered with ES256."
    assert re.search(r"\(be\)\s+yes", page.text("figures").lower())


def test_an_account_is_upgraded_and_then_refuses_classical_logins(key, browser, page):
    page.press("#register", "demo", "ES256")
    assert page.press("#upgrade") == "Upgraded with hybrid-87."
    assert page.press("#policy") == "This account now refuses classical logins."
    page.press("#logout")
    assert page.press("#login", algorithm="hybrid-87") == "Logged in with hybrid-87."
    assert "refused" in page.text("credentials")
    for name, width in ("site", 1100), ("site-narrow", 380):
        size = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        assert page.run("return document.documentElement.scrollWidth") <= width
        if os.environ.get("RECORD_DOCS"):
            size["height"] = page.run("return document.documentElement.scrollHeight")
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
            browser.save_screenshot(ROOT / "docs" / "images" / f"{name}.png")


def test_the_firmware_image_logs_in_with_hybrid_87(image, folder, page):
    options = ["--touch=auto", "--socket", folder / "key.sock", "--flash", folder / "flash"]
    with in_background([sys.executable, "-m", "nestkey", "emulate", image, *options]) as key:
        wait_for_socket(folder / "key.sock", key)
        assert page.registers_and_logs_in("hybrid-87")


def test_one_command_opens_a_browser_that_sees_the_key(need, virtual_key_binary, display, folder):
    """The browser that the command starts is driven through its debugging port."""
    wrapper = folder / "browser"
    wrapper.write_text(f'#!/bin/sh\nexec {need("chromium")} --remote-debugging-port=0 "$@"\n')
    wrapper.chmod(0o700)
    options = ["--port=0", "--no-uhid", "--virtual-key", virtual_key_binary, "--browser", wrapper]
    variables = os.environ | display | {"XDG_STATE_HOME": str(folder), "TMPDIR": str(folder)}
    with in_background([sys.executable, "-m", "nestkey", "site", *options], env=variables) as site:
        deadline = time.monotonic() + 120
        while (
            not (ports := [it.read_text() for it in folder.glob("*/profile/DevToolsActivePort")])
            or not ports[0]
        ):
            assert site.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        running = webdriver.ChromeOptions()
        running.debugger_address = f"127.0.0.1:{ports[0].split()[0]}"
        with webdriver.Chrome(running, webdriver.ChromeService(need("chromedriver"))) as browser:
            assert Page(browser.execute_script).registers_and_logs_in("hybrid-87")


def test_a_saved_login_verifies_alone_and_against_its_registration(key, browser, page, folder):
    downloads = {"behavior": "allow", "downloadPath": str(folder)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)

    def save(link, name):
        (folder / name).unlink(missing_ok=True)
        browser.find_element("id", link).click()
        WebDriverWait(browser, 120).until(lambda _: (folder / name).exists())
        return str(folder / name)

    def inspect(*arguments):
        return CliRunner().invoke(app, ["inspect", "--strict", *arguments]).output

    page.press("#register", "saver", "hybrid-65")
    browser.refresh()
    page.settle()
    page.press("#login", "saver")
    login = save("download", "login.json")
    assert inspect(login).endswith("verified, but only with the public key in the same file.\n")
    registration = save("download-registration", "registration.json")
    assert inspect(login, "-r", registration).endswith("The signature was verified.\n")

    page.run("""
        const real = PublicKeyCredential.prototype.toJSON;
        PublicKeyCredential.prototype.toJSON = function () {
            const json = real.call(this);
            json.response.signature = json.response.signature.slice(0, -8) + "AAAAAAAA";
            return json;
        };""")
    assert "refused" in page.press("#login", "saver")
    assert "FAILED to verify" in inspect(save("download", "login.json"))


def test_a_stale_tab_changes_nothing_and_its_error_is_in_view_on_a_phone(key, browser, page, site):
    phone = {"width": 360, "height": 480, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page.press("#register", "first", "hybrid-44")
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(site)
    page.settle()
    page.press("#register", "second", "hybrid-44")
    page.press("#login")
    browser.close()
    browser.switch_to.window(first)

    def is_in_view():
        box = page.run("return document.getElementById('status').getBoundingClientRect()")
        return box["top"] >= 0 and box["bottom"] <= phone["height"]

    page.run("scrollTo(0, document.body.scrollHeight)")
    assert not is_in_view()
    assert "nothing was changed" in page.press("#policy") and is_in_view()
    assert page.text("account-name") == "second" and page.text("policy") == "Refuse them"
    page.run("scrollTo(0, 0)")
    assert "no account named" in page.press("#login", "nobody") and is_in_view()


def test_cancelling_and_having_no_key_are_not_blamed_on_the_algorithm(page, user):
    status = page.press("#register", "name", meanwhile=lambda: user(cancel=True))
    assert status.startswith("No credential was made: the request was cancelled")
    page.run("AbortSignal.timeout = AbortSignal.timeout.bind(AbortSignal, 500)")
    assert page.press("#register").endswith("no security key was plugged in and touched in time.")


def test_two_keys_with_one_algorithm_differ_and_either_confirms(key, folder, page):
    def plug_in_the_other_key():
        key.stop()
        spare = (folder / "spare").read_bytes()
        (folder / "spare").write_bytes(key.store.read_bytes())
        key.store.write_bytes(spare)
        key.start()

    (folder / "spare").write_bytes(b"")
    page.press("#register", "twice", "hybrid-87")
    page.press("#login")
    plug_in_the_other_key()
    assert page.press("#upgrade") == "Upgraded with hybrid-87."
    newer, older = re.findall(r"#[0-9a-f]{4}", page.text("credentials"))
    assert page.text("credentials").count("added") == 2

    # The session is the older key's, and only the newer is there. Then the other way about.
    assert page.press("#policy") == "This account now refuses classical logins."
    plug_in_the_other_key()
    assert page.press("#credentials .remove") == f"Removed hybrid-87 {newer}."
    assert re.findall(r"#[0-9a-f]{4}", page.text("credentials")) == [older]
    assert page.run("return document.querySelector('#credentials .remove').disabled")
