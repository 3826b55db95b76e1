"""`nestkey selftest`: every algorithm on a real key, timed beside the model."""

import json
import os
import platform
import time
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from statistics import fmean
from typing import Annotated, Any, TypeVar

import typer
from fido2.ctap import CtapError
from fido2.ctap2.pin import ClientPin
from fido2.webauthn import AttestationObject, AttestedCredentialData

from nestkey.algorithms import Algorithm
from nestkey.ceremonies.verdicts import Verdict, algorithm_of, judge_attestation, judge_signature
from nestkey.cli.config import choose_algorithms
from nestkey.cli.info import identity
from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, fields, show, table, tell
from nestkey.errors import Failure, Status

RP_ID = "selftest.nestkey.invalid"
COLUMNS = {
    "ALGORITHM": "algorithm",
    "RESULT": "result",
    "SIGNATURE B": "signature_bytes",
    "REGISTER ms": "register_ms",
    "LOGIN ms": "login_ms",
    "SILENT ms": "silent_login_ms",
    "MODELLED ms": "modelled_silent_login_ms",
}

T = TypeVar("T")


class _Wrong(Exception):
    """The key's answer is not what a relying party would accept."""


def selftest(
    algorithms: Annotated[
        list[str] | None, typer.Argument(help="Only these, as for `config algorithms`.")
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, max=1000, help="How many silent logins to average.")
    ] = 20,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register, log in and verify with every algorithm, and print real and modelled times.

    It takes two touches an algorithm and stores nothing on the key. The report names no site,
    user or secret, so you can send it to us.
    """
    chosen = choose_algorithms(algorithms or ["all"])
    modelled = json.loads((files("nestkey.cli") / "modelled_times.json").read_bytes())
    with open_key(path) as key:
        about = {name: value for name, value in identity(key).items() if name != "path"}
        results = [
            {"algorithm": algorithm.name}
            | _test(key, algorithm, rounds)
            | {"modelled_silent_login_ms": modelled[algorithm.name]["silent_login_ms"]}
            for algorithm in chosen
        ]
    host = f"{platform.system()} {platform.machine()}"
    report = {"key": about, "host": host, "rounds": rounds, "results": results}
    show(as_json, report, _lines(report))
    if failed := [result["algorithm"] for result in results if result["result"] == "FAILED"]:
        raise Failure(f"the self-test failed for {', '.join(failed)}.")
    if all(result["result"] == "off" for result in results):
        raise Failure("the key has none of those algorithms switched on.")


def _test(key: Key, algorithm: Algorithm, rounds: int) -> dict[str, Any]:
    listed = key.algorithms()
    if listed and algorithm.cose not in listed:
        return {"result": "off"}
    tell(f"Testing {algorithm.name}.")
    try:
        credential, register_ms = _register(key, algorithm)
        signature, login_ms = _log_in(key, credential, touch=True)
        silent_ms = fmean(_log_in(key, credential, touch=False)[1] for _ in range(rounds))
    except _Wrong as wrong:
        return {"result": "FAILED", "problem": str(wrong)}
    except CtapError as error:
        if error.code == CtapError.ERR.UNSUPPORTED_ALGORITHM and not listed:
            return {"result": "off"}
        if (failure := key.explain(error)).status != Status.REFUSED:
            raise failure from None
        return {"result": "FAILED", "problem": str(failure)}
    return {
        "result": "verified",
        "signature_bytes": len(signature),
        "register_ms": round(register_ms, 1),
        "login_ms": round(login_ms, 1),
        "silent_login_ms": round(silent_ms, 1),
    }


def _register(key: Key, algorithm: Algorithm) -> tuple[AttestedCredentialData, float]:
    challenge = os.urandom(32)
    options = key.info.options
    needs_pin = options.get("alwaysUv") or (key.has_pin and not options.get("makeCredUvNotRqd"))
    authorisation = (
        _authorisation(key, ClientPin.PERMISSION.MAKE_CREDENTIAL, challenge) if needs_pin else {}
    )
    response, elapsed = _timed(
        lambda: key.ctap.make_credential(
            challenge,
            {"id": RP_ID},
            {"id": b"selftest"},
            [{"type": "public-key", "alg": algorithm.cose}],
            on_keepalive=key.on_keepalive,
            **authorisation,
        )
    )
    credential = response.auth_data.credential_data
    if credential is None or algorithm_of(credential.public_key) != algorithm:
        raise _Wrong("the credential is of another algorithm")
    attestation = AttestationObject.create(response.fmt, response.auth_data, response.att_stmt)
    _require("the attestation", judge_attestation(attestation, challenge))
    return credential, elapsed


def _log_in(key: Key, credential: AttestedCredentialData, touch: bool) -> tuple[bytes, float]:
    challenge = os.urandom(32)
    needs_pin = touch and key.info.options.get("alwaysUv")
    authorisation = (
        _authorisation(key, ClientPin.PERMISSION.GET_ASSERTION, challenge) if needs_pin else {}
    )
    response, elapsed = _timed(
        lambda: key.ctap.get_assertion(
            RP_ID,
            challenge,
            [{"type": "public-key", "id": credential.credential_id}],
            options={"up": touch},
            on_keepalive=key.on_keepalive,
            **authorisation,
        )
    )
    auth_data = response.auth_data
    if auth_data.rp_id_hash != sha256(RP_ID.encode()).digest():
        raise _Wrong("the login is for another site")
    if auth_data.is_user_present() != touch:
        raise _Wrong("the login's user-presence flag is wrong")
    verdict = judge_signature(credential.public_key, auth_data + challenge, response.signature)
    _require("the login", verdict)
    return response.signature, elapsed


def _authorisation(key: Key, permission: ClientPin.PERMISSION, challenge: bytes) -> dict[str, Any]:
    protocol, token = key.token(permission, RP_ID)
    return {
        "pin_uv_param": protocol.authenticate(token, challenge),
        "pin_uv_protocol": protocol.VERSION,
    }


def _timed(request: Callable[[], T]) -> tuple[T, float]:
    started = time.perf_counter()
    return request(), (time.perf_counter() - started) * 1000


def _require(what: str, verdict: Verdict) -> None:
    if verdict.valid is False:
        raise _Wrong(f"in {what}, {verdict.note}")


def _lines(report: dict[str, Any]) -> list[str]:
    key, results = report["key"], report["results"]
    about = {
        "Key": f"{key['name']} {key['version']}",
        "Board": key.get("board"),
        "Tier": key.get("tier"),
        "Host": report["host"],
    }
    rows = [[result.get(name, "-") for name in COLUMNS.values()] for result in results]
    return [
        *fields(about),
        "",
        *table([list(COLUMNS), *rows]),
        *(
            f"{result['algorithm']}: {result['problem']}"
            for result in results
            if "problem" in result
        ),
        "",
        "REGISTER and LOGIN include the wait for your touch.",
        f"SILENT is the mean of {report['rounds']} logins that sign without one.",
        "MODELLED is such a login on the emulated nRF52840.",
    ]
