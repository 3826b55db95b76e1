"""`nestkey inspect`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nestkey import files
from nestkey.ceremonies import inspection
from nestkey.cli.terminal import JsonOption, fields, show, table
from nestkey.errors import Failure, Status

MARKS = {True: "ok", False: "FAILED", None: "unchecked"}
CONCLUSIONS = {
    True: "The signature was verified.",
    False: "The signature FAILED to verify.",
    None: "The signature was NOT checked.",
}
ON_ITS_OWN = "The signature was verified, but only with the public key in the same file."


def inspect(
    file: Annotated[
        Path, typer.Argument(help="What JSON.stringify(credential) gave, or - for standard input.")
    ],
    registration: Annotated[
        Path | None,
        typer.Option("--registration", "-r", help="For a login: the file with its public key."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail if the signature could not be checked.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Decode a WebAuthn registration or login from any authenticator, and verify what can be.

    Only the relying party knows whether the challenge and the origin are the right ones.
    """
    ceremony = _read(file)
    earlier = _read(registration) if registration else None
    if earlier and not earlier.attestation:
        raise Failure(f"{registration} is a login, not a registration.", Status.BAD_FILE)
    if earlier and ceremony.attestation:
        raise Failure(f"--registration goes with a login, and {file} is not one.", Status.USAGE)
    report = inspection.report(ceremony, earlier)
    show(as_json, report, _lines(report))
    if report["failed"]:
        raise Failure(f"these checks failed: {', '.join(report['failed'])}.")
    if strict and not report["verified"]:
        raise Failure("the signature was not checked, which --strict demands.")


def _read(path: Path) -> inspection.Ceremony:
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        content = files.read_stream(file, path, inspection.MAX_FILE_BYTES, "a WebAuthn response")
    try:
        return inspection.parse(content)
    except inspection.Unreadable as error:
        raise Failure(f"cannot read {path}: {error}.", Status.BAD_FILE) from None


def _lines(report: dict[str, Any]) -> list[str]:
    def size(name: str) -> str | None:
        return f"{report[name]:,} bytes" if report.get(name) else None

    guessed = " (going by the signature's shape)" if report["guessed"] else ""
    facts = {
        "Ceremony": report["ceremony"],
        "Algorithm": report["algorithm"] + guessed,
        "Kind": report["family"],
        "Public key": size("public_key_bytes"),
        "Signature": size("signature_bytes"),
        "Attestation": report.get("attestation_format"),
        "AAGUID": report.get("aaguid"),
        "Credential ID": report["credential_id"],
        "User handle": report.get("user_handle"),
        "Origin": report["origin"] + (" (in a frame)" if report["cross_origin"] else ""),
        "Challenge": report["challenge"],
        "Flags": " ".join(report["flags"]),
        "Counter": report["counter"],
        "Extensions": ", ".join(report["extensions"]),
    }
    checks = []
    for name, verdict in report["checks"].items():
        checks.append((MARKS[verdict["valid"]], name, verdict["note"]))
        if rule := verdict["broken_rule"]:
            checks.append(("warning", "certificate", f"it breaks a rule of `packed`: {rule}"))
        if len(verdict["halves"]) > 1:
            checks += [
                (MARKS[half["valid"]], f"  {half['name']} half", f"{half['size']:,} bytes")
                for half in verdict["halves"]
            ]
    on_its_own = report["verified"] and report.get("public_key_from") == "login"
    conclusion = ON_ITS_OWN if on_its_own else CONCLUSIONS[report["verified"]]
    return [*fields(facts), "", *table(checks), "", conclusion]
