"""The npm package: its own tests, its tarball, and its key beside python-fido2's client."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib

import pytest
from cryptography.hazmat.primitives.serialization import load_der_public_key
from fido2.utils import websafe_decode, websafe_encode
from fido2.webauthn import AuthenticatorData

import examples
from dev import npm
from dev.checkout import JS, ROOT
from nestkey import testing
from nestkey.algorithms import ALGORITHMS, Family
from nestkey.site.server import serving
from nestkey.verifier import webauthn

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

CHROMIUM = os.environ.get("CHROMIUM", "/usr/bin/chromium")
PACKAGE = json.loads((JS / "package.json").read_text("utf-8"))
ORIGIN, PIN = "https://example.org", "246810"

# Runs ceremonies on the key whose state is in a file.
CEREMONY = """
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { TestKey } from "nestkey/key";
const { store, pin, origin, calls } = JSON.parse(readFileSync(0));
const key = await TestKey.open({ pin, state: existsSync(store) ? readFileSync(store) : undefined });
const results = [];
for (const [method, options] of calls) results.push(await key[method](options, origin));
writeFileSync(store, key.save());
console.log(JSON.stringify(results));
"""

WITH_NO_FIXTURE = """
import { expect, test } from "@playwright/test";
test("a hybrid login", async ({ page }) => {
  const press = (name) => page.getByRole("button", { name }).click();
  await page.goto("/");
  await page.getByLabel("User name").fill("ada");
  await press("Register");
  await expect(page.getByRole("status")).toHaveText("Registered with hybrid-87.");
  await press("Log out");
  await press("Log in");
  await expect(page.getByRole("status")).toHaveText("Logged in with hybrid-87.");
});
"""


@pytest.fixture(scope="module")
def built():
    npm.build()


@pytest.fixture
def chromium():
    return shutil.which(CHROMIUM) or pytest.skip("Chromium is not installed")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    [path] = npm.pack(tmp_path_factory.mktemp("packages"))
    return path


@pytest.fixture(scope="module")
def project(tarball, tmp_path_factory):
    """A website's folder, after it has followed the manual."""
    folder = tmp_path_factory.mktemp("website")
    variables = {"PACKAGES": str(tarball.parent), "npm_config_prefer_offline": "true"}
    assert " pass 1\n" in examples.run("JavaScript", folder, os.environ | variables)
    tools = "@playwright/test", "@types/node"
    pinned = (f"{name}@{PACKAGE['devDependencies'][name]}" for name in tools)
    subprocess.check_call(["npm", "install", "--prefer-offline", *pinned], cwd=folder)
    return folder


def run_tests(*files):
    subprocess.check_call(["npm", "test", "--", *(f"/{name}.spec.ts" for name in files)], cwd=JS)


def in_node(store, *calls):
    given = json.dumps({"store": str(store), "pin": PIN, "origin": ORIGIN, "calls": calls})
    command = ["node", "--input-type=module", "--eval", CEREMONY]
    return json.loads(subprocess.check_output(command, cwd=JS, input=given, text=True))


def creation(algorithm, **more):
    return {
        "rp": {"id": "example.org", "name": "Example"},
        "user": {"id": "AQ", "name": "ada", "displayName": "Ada"},
        "challenge": websafe_encode(b"a challenge"),
        "pubKeyCredParams": [{"type": "public-key", "alg": algorithm.cose}],
        **more,
    }


def request(made, **more):
    allowed = [{"type": "public-key", "id": made["id"]}]
    challenge = websafe_encode(b"a challenge")
    return {"rpId": "example.org", "challenge": challenge, "allowCredentials": allowed, **more}


def test_the_adapter(built):
    run_tests("adapter")


def test_the_test_key(built):
    run_tests("key", "extensions", "faults")


def test_the_playwright_fixture(built, chromium):
    run_tests("fixture", "likeness")


def test_py_webauthn_and_cryptography_accept_all_eight_algorithms(built, tmp_path):
    store = tmp_path / "key.store"
    made = in_node(store, *(("create", creation(it, attestation="direct")) for it in ALGORITHMS))
    logins = in_node(store, *(("get", request(it)) for it in made))
    site = {"expected_rp_id": "example.org", "expected_origin": ORIGIN}
    site |= {"expected_challenge": b"a challenge", "require_user_verification": True}
    for algorithm, registration, login in zip(ALGORITHMS, made, logins, strict=True):
        stored = webauthn.verify_registration_response(
            credential=registration, supported_pub_key_algs=[algorithm.cose], **site
        )
        assert stored.fmt == "packed"
        webauthn.verify_authentication_response(
            credential=login,
            credential_public_key=stored.credential_public_key,
            credential_current_sign_count=stored.sign_count,
            **site,
        )
        if algorithm.family == Family.POST_QUANTUM:
            response = registration["response"]
            data = AuthenticatorData(websafe_decode(response["authenticatorData"]))
            public = load_der_public_key(websafe_decode(response["publicKey"]))
            assert public.public_bytes_raw() == data.credential_data.public_key[-1]


def test_python_fido2_reads_the_same_prf_and_blob_from_a_saved_key(built, on_path, tmp_path):
    store = tmp_path / "key.store"
    prf = {"eval": {"first": "AQ", "second": "Ag"}}
    wanted = {"prf": prf, "largeBlob": {"support": "required"}}
    passkey = {"authenticatorSelection": {"residentKey": "required"}}
    [made] = in_node(store, ("create", creation(ALGORITHMS[-1], extensions=wanted, **passkey)))
    ours, theirs = websafe_encode(b"from Node"), websafe_encode(b"from Python")
    in_node(store, ("get", request(made, extensions={"largeBlob": {"write": ours}})))

    reading = request(made, extensions={"prf": prf, "largeBlob": {"read": True}})
    with testing.TestKey(pin=PIN, store=store) as key:
        seen = key.get(reading, ORIGIN)["clientExtensionResults"]
        key.get(request(made, extensions={"largeBlob": {"write": theirs}}), ORIGIN)
    assert seen["prf"]["results"] == made["clientExtensionResults"]["prf"]["results"]
    assert seen["largeBlob"] == {"blob": ours}
    [login] = in_node(store, ("get", reading))
    assert login["clientExtensionResults"]["largeBlob"] == {"blob": theirs}


def test_the_tarball_is_small_and_has_no_native_code(tarball):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert tarball.name == f"nestkey-{version}.tgz"
    assert tarball.stat().st_size < 500_000
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
        assert bytes(ROOT) not in archive.extractfile("package/dist/core.wasm").read()
    assert {"package/LICENSE-MIT", "package/LICENSE-THIRD-PARTY"} <= set(names)
    kinds = {name.rpartition(".")[2] for name in names if name.startswith("package/dist/")}
    assert kinds == {"js", "cjs", "ts", "cts", "wasm"}


def test_the_tarballs_readme_has_no_link_that_leads_out_of_it(tarball):
    with tarfile.open(tarball) as archive:
        readme = archive.extractfile("package/README.md").read().decode()
    assert "`docs/websites.md`" in readme and not re.search(r"\]\((?!#|https:)", readme)


def test_the_first_example_works_from_the_tarball_and_fits_its_types(project):
    source = (project / "login.test.mjs").read_text("utf-8").replace("Info.cred", "Info!.cred")
    for name in "typed.mts", "typed.cts":
        (project / name).write_text(source, "utf-8")
    options = "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"
    tsc = JS / "node_modules" / ".bin" / "tsc"
    subprocess.check_call([tsc, *options, "typed.mts", "typed.cts"], cwd=project)


@pytest.fixture
def site(project, chromium, tmp_path):
    """Serves the test site, and points the project's Playwright at it."""
    with serving(tmp_path / "site.sqlite3", 0) as url:
        use = {"baseURL": url, "launchOptions": {"executablePath": chromium}}
        config = {"use": use, "timeout": 120_000, "expect": {"timeout": 30_000}}
        (project / "playwright.config.mjs").write_text(f"export default {json.dumps(config)}")
        yield


def test_the_playwright_example_works_from_the_tarball(project, site):
    commands = examples.write("Playwright", project, "javascript.md")
    assert "1 passed" in subprocess.check_output(commands, shell=True, cwd=project, text=True)


def test_chromiums_own_webauthn_logs_in_under_nestkey_run(project, site, on_path):
    (project / "native.spec.mjs").write_text(WITH_NO_FIXTURE, "utf-8")
    command = [sys.executable, "-m", "nestkey", "run", "--", "npx", "playwright", "test", "native"]
    assert "1 passed" in subprocess.check_output(command, cwd=project, text=True)
