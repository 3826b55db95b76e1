"""`nestkey doctor`."""

from collections.abc import Iterator
from dataclasses import asdict

from nestkey import system
from nestkey.cli.info import facts_of
from nestkey.cli.key import GLANCE_SECONDS, KeyOption, open_key
from nestkey.cli.terminal import JsonOption, show, table
from nestkey.device.discovery import NO_KEY, find_keys
from nestkey.doctor import clients, udev
from nestkey.doctor import key as key_checks
from nestkey.doctor.finding import Finding, Level
from nestkey.errors import Failure, Status


def doctor(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Check this computer, its keys and the installed clients, and say what to do.

    It changes nothing and needs no PIN. Warnings alone leave the exit status at 0.
    """
    findings = [udev.check()] if system.is_linux() else []
    paths = [path] if path else find_keys()
    if not paths:
        findings.append(Finding("key", Level.PROBLEM, "No security key was found.", NO_KEY))
    nestkeys, answered = [], False
    for each in paths:
        try:
            with open_key(each, GLANCE_SECONDS) as key:
                facts = facts_of(key)
        except Failure as failure:
            findings.append(Finding("key", Level.PROBLEM, f"Cannot use {each}: {failure}"))
            continue
        answered = True
        findings += key_checks.check(facts)
        if facts.get("store") == "ok":
            switches = bool(facts["compatibility"]), facts["attestation"]
            is_old = facts["compatibility"] is None
            nestkeys.append(clients.Settings(*switches, tuple(facts["algorithms"]), is_old))
    # With no nestkey to ask, the warnings are those for a new one.
    for settings in dict.fromkeys(nestkeys or [clients.Settings()]):
        findings += dict.fromkeys(it for it in clients.check(settings) if it not in findings)

    show(as_json, [asdict(finding) for finding in findings], table(_rows(findings)))
    if problems := dict.fromkeys(it.check for it in findings if it.level == Level.PROBLEM):
        status = Status.REFUSED if answered else Status.NO_KEY
        raise Failure(f"these checks found a problem: {', '.join(problems)}.", status)


def _rows(findings: list[Finding]) -> Iterator[tuple[str, str, str]]:
    for finding in findings:
        yield finding.level, finding.check, finding.message
        if finding.advice:
            yield "", "", finding.advice
