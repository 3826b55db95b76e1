"""`nestkey selftest`: every algorithm on a real key, timed beside the model."""

import json
import os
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
from nestkey.cli import interruptions, selftest_report
from nestkey.cli.config import choose_algorithms
from nestkey.cli.info import identity
from nestkey.cli.key import Key, KeyOption, open_key
from nestkey.cli.replug import await_plugging_in
from nestkey.cli.terminal import JsonOption, show, tell
from nestkey.errors import Failure, Status

RP_ID = "selftest.nestkey.invalid"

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
    replug: Annotated[
        bool, typer.Option("--replug", help="Also have you unplug the key and plug it in again.")
    ] = False,
    suspend: Annotated[
        bool, typer.Option("--suspend", help="Also have you put the computer to sleep and wake it.")
    ] = False,
    path: KeyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Register, log in and verify with every algorithm, and print real and modelled times.

    It takes two touches an algorithm, one more for each of --replug and --suspend, and stores
    nothing on the key. The report names no relying party, user or secret, so you can paste it into
    a bug report as it is.
    """
    chosen = choose_algorithms(algorithms or ["all"])
    modelled = json.loads((files("nestkey.cli") / "modelled_times.json").read_bytes())
    wanted = {"replug": replug, "suspend": suspend}
    report: dict[str, Any] = {}
    try:
        with open_key(path) as key:
            report = selftest_report.begin(identity(key), rounds)
            for algorithm in chosen:
                time_ms = modelled[algorithm.name]["silent_login_ms"]
                result = _test(key, algorithm, rounds) | {"modelled_silent_login_ms": time_ms}
                report["results"].append({"algorithm": algorithm.name} | result)
        working = [
            algorithm
            for algorithm, result in zip(chosen, report["results"], strict=True)
            if result["result"] == "verified"
        ]
        for name, walk in interruptions.WALKS.items():
            if wanted[name] and working:
                report["interruptions"][name] = _interrupt(walk, path, working[-1])
    except Failure as failure:
        if report:  # a key that dies half-way is what a report is most needed for
            report["stopped"] = selftest_report.without_home(failure)
        raise
    finally:
        if report:
            show(as_json, report, selftest_report.lines(report))
    if failed := selftest_report.failures(report):
        raise Failure(f"the self-test failed for {', '.join(failed)}.")
    if not working:
        raise Failure("the key has none of those algorithms switched on.")


def _interrupt(walk: interruptions.Walk, path: str | None, algorithm: Algorithm) -> dict[str, str]:
    """Register, have the owner interrupt the key, and log in."""
    try:
        with open_key(path) as key:
            credential, _ = _register(key, algorithm)
            judge = walk(key)
        await_plugging_in(path)
        with open_key(path) as key:
            _log_in(key, credential, touch=False)
            return judge(key)
    except (_Wrong, Failure) as problem:
        return {"result": "FAILED", "note": selftest_report.without_home(problem)}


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
        raise _Wrong("the login is for another relying party")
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
