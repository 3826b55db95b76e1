"""Measures whole commands on the image that users flash, over emulated USB."""

import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from fido2.ctap2.base import Ctap2
from fido2.webauthn import AttestedCredentialData

from dev.bench.calls import seed
from dev.bench.figures import Figures, spread
from nestkey.algorithms import BY_NAME
from nestkey.ceremonies.client import RP_ID, log_in, register
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey
from nestkey.emulator.desk import Desk
from nestkey.emulator.image import Image, readable
from nestkey.emulator.tock import TockKey

_SILENT = {"up": False}
_FEW = 16
#: What the name of a function that signs contains.
SIGNING = ("mldsa", "keccak", "p256", "nestkey_hybrid", "nestkey_ecc", "nestkey_wipe", "sha256")
_MEMORY_FUNCTIONS = ("__aeabi_mem", "compiler_builtins::mem::", "nestkey_wipe::cortex_m4::zero")
_PARTS = {
    "ML-DSA and Keccak": ("mldsa", "keccak"),
    "Ed25519": ("sha512", "ed25519"),
    "P-256, and what the curves share": ("p256", "nestkey_ecc"),
    "CTAP": ("nestkey_authenticator", "ctaphid", "minicbor"),
    "Store": ("nestkey_store",),
}


def ceremonies(image: Path, name: str, count: int) -> Figures:
    """Times from the request's first byte to the response's last, with a press after 50 ms."""
    key = EmulatedKey(image)
    ctap, algorithm = Ctap2(key.device()), BY_NAME[name]
    credential, _ = register(ctap, algorithm)

    def times(count: int, command: Callable[[bytes], object]) -> list[float]:
        return [_milliseconds(key, command, seed(i)) for i in range(count)]

    logins = times(count, lambda it: log_in(ctap, credential, challenge=it))
    silent = times(count // 10, lambda it: log_in(ctap, credential, challenge=it, options=_SILENT))
    return {
        "register": spread(times(count, lambda it: register(ctap, algorithm, challenge=it))),
        "login": spread(logins) | {"samples": logins},
        "silent login": spread(silent),
    }


def after_the_press(image: Path, count: int) -> Figures:
    """From a press that comes a second after a hybrid-87 request, to the response's last byte."""
    key = EmulatedKey(image)
    ctap = Ctap2(key.device())
    credential, _ = register(ctap, BY_NAME["hybrid-87"])
    key.auto_touch, waits = False, []
    for i in range(count):
        key.release()
        key.press(after_ms=1000)
        log_in(ctap, credential, challenge=seed(i))
        waits.append((key.cycles - key.presses[-1]) / CYCLES_PER_MS)
    return spread(waits)


def size(image: Path) -> Figures:
    return {"bytes": Image(image).size}


def footprint(image: Path) -> Figures:
    key = EmulatedKey(image)
    # A signature's own figure has the copying and clearing that it does itself.
    for symbol, span in key.images[0].symbols.items():
        if any(mark in readable(symbol) for mark in _MEMORY_FUNCTIONS):
            key.chip.cpu.meter.bill_callers_of(span)
    ctap, rest = Ctap2(key.device()), {}
    # Timers go on during a signature, so a hybrid's rest follows its luck, and needs more logins.
    for name, count in ("ES256", _FEW), ("hybrid-87", 4 * _FEW):
        credential, _ = register(ctap, BY_NAME[name], challenge=seed(0))
        profile = login_profile(key, ctap, credential, count)
        rest[name] = profile.total() - signing_cycles(profile)
    code = Counter[str]()
    for symbol, span in key.images[0].symbols.items():
        parts = (
            part for part, marks in _PARTS.items() if any(m in readable(symbol) for m in marks)
        )
        code[next(parts, "")] += len(span)
    return {
        "bytes": key.images[0].size,
        "peak RAM": key.peak_ram,
        "rest of a login": rest,
        "code": {part: code[part] for part in _PARTS},
    }


def beside_tock(image: Path, tab: Path, count: int) -> Figures:
    """Silent hybrid-87 logins on each runner.

    Signing is hedged, so the two differ by luck too, which `count` must average out.
    """
    figures = {}
    keys: dict[str, Desk] = {"bare metal": EmulatedKey(image), "Tock": TockKey(tab)}
    for name, key in keys.items():
        ctap = Ctap2(key.device())
        credential, _ = register(ctap, BY_NAME["hybrid-87"])
        began, busy = key.milliseconds, key.busy_cycles
        profile = login_profile(key, ctap, credential, count)
        figures[name] = {
            "signature": signing_cycles(profile),
            "cycles": (key.busy_cycles - busy) / count,
            "ms": (key.milliseconds - began) / count,
        }
    return figures


def login_profile(
    key: Desk, ctap: Ctap2, credential: AttestedCredentialData, count: int
) -> Counter[str]:
    """Mean cycles by function, of silent logins."""
    key.take_profile()
    for i in range(count):
        log_in(ctap, credential, challenge=seed(i), options=_SILENT)
    return Counter({name: cycles // count for name, cycles in key.take_profile().items()})


def signing_cycles(profile: Counter[str]) -> int:
    return sum(cycles for name, cycles in profile.items() if any(it in name for it in SIGNING))


def with_passkeys(image: Path, count: int) -> Figures:
    """Start-up and search times when all passkeys have the longest names and the same site."""
    key = EmulatedKey(image)
    ctap, es256 = Ctap2(key.device()), BY_NAME["ES256"]
    for i in range(count):
        user = {"id": seed(i) * 2, "name": "n" * 64, "displayName": "d" * 64}
        passkey, _ = register(ctap, es256, RP_ID, user, options={"rk": True})
    return passkey_times(key, passkey)


def passkey_times(key: EmulatedKey, passkey: AttestedCredentialData) -> Figures:
    """In ms. `passkey` is the newest, and its search is timed against a login that needs none."""
    plain, _ = register(Ctap2(key.device()), BY_NAME["ES256"])
    key.power_cycle()
    began = key.milliseconds
    ctap = Ctap2(key.device())
    start_up = key.milliseconds - began

    def busy_ms(credential: AttestedCredentialData, discover: bool) -> float:
        began = key.busy_cycles
        log_in(ctap, credential, discover=discover, options=_SILENT)
        return (key.busy_cycles - began) / CYCLES_PER_MS

    base = statistics.fmean(busy_ms(plain, False) for _ in range(4))
    return {
        "getInfo after power-up": start_up,
        "search": max(busy_ms(passkey, True), busy_ms(passkey, False)) - base,
    }


def _milliseconds(key: EmulatedKey, command: Callable[[bytes], object], challenge: bytes) -> float:
    key.wait(60)  # The finger leaves the button.
    key.take_reports()
    began = key.milliseconds
    command(challenge)
    return key.milliseconds - began
