"""Measures the cryptography by itself, one routine at a time."""

import statistics
from collections import Counter
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from dev.bench.calls import SIGNATURE_LEN, WORD, WORKLOAD_SIZE, Scheme, message, seed, sized
from dev.bench.figures import Figures, spread
from nestkey.emulator.routine import Call, Routines

#: Some peers need more than the chip has.
PEER_RAM = 1024 * 1024
#: Enough for operations whose time hardly varies.
_FEW = 8
#: Estimating waits slows the emulator tenfold, and their share hardly varies between signatures.
_WITH_WAITS = 4
_PROFILE_LINES = 12
#: The cycles that copying and clearing a word take in a loop that moves one a turn.
_A_WORD_AT_A_TIME = {
    **dict.fromkeys(("__aeabi_memcpy4", "__aeabi_memcpy8"), 8),
    **dict.fromkeys(("__aeabi_memclr4", "__aeabi_memclr8"), 6),
}


def key_generation(elf: Path, level: int, size: str = "small") -> Figures:
    scheme = Scheme(Routines(elf, waits=True), level)
    words = getattr(scheme.workspaces, size)
    return _summary([scheme.public_key(seed(i), words)[1] for i in range(_FEW)], words)


def verification(elf: Path, level: int, size: str = "small") -> Figures:
    signer, scheme = (Scheme(Routines(elf, waits=waits), level) for waits in (False, True))
    words = getattr(scheme.workspaces, size)
    calls = [
        scheme.verify(
            signer.public_key(seed(i))[0], message(i), signer.sign(seed(i), message(i))[0], words
        )
        for i in range(_FEW)
    ]
    return _summary(calls, words)


def signing(elf: Path, level: int, size: str | float) -> Figures:
    """`size` names a workspace, or is a share of the way from the small one to the largest."""
    scheme = Scheme(Routines(elf), level)
    *_, small, shipped, most = scheme.workspaces
    if isinstance(size, str):
        words = None if size == "shipped" else getattr(scheme.workspaces, size)
    else:
        words = small + round((most - small) * size)
    signed = [scheme.sign(seed(i), message(i), words) for i in range(WORKLOAD_SIZE)]
    digest = sha256(b"".join(signature for signature, _ in signed)).hexdigest()
    waiting = Scheme(Routines(elf, waits=True), level)
    sample = [waiting.sign(seed(i), message(i), words)[1] for i in range(_WITH_WAITS)]
    return _summary([call for _, call in signed], words or shipped, sample) | {"signatures": digest}


def curves(elf: Path) -> Figures:
    operations = _curve_operations(Routines(elf, waits=True))
    return {name: _summary([call(i) for i in range(_FEW)]) for name, call in operations.items()}


def p256_peer(elf: Path) -> Figures:
    call, point = Routines(elf, waits=True).call, bytearray(64)
    keys = [call("bench_p256_cm4_public_key", seed(i), point) for i in range(_FEW)]
    secrets = [call("bench_p256_cm4_ecdh", seed(i), point, bytearray(32)) for i in range(_FEW)]
    return {"P-256 public key": _summary(keys), "P-256 ECDH": _summary(secrets)}


def peer(elf: Path, crate: str, level: int) -> Figures:
    routines, digest = Routines(elf, ram=PEER_RAM), sha256()
    name, calls = f"bench_{crate.replace('-', '_')}_{level}", []
    for i in range(WORKLOAD_SIZE):
        signature = bytearray(SIGNATURE_LEN[level])
        calls.append(routines.call(name, seed(i), message(i), signature))
        digest.update(signature)
    profile = sum((call.profile for call in calls), Counter[str]())
    # Builds of the standard library differ in how far they unroll these loops.
    saved = sum(
        profile[loop] * (price / _cycles_a_word(routines, loop) - 1)
        for loop, price in _A_WORD_AT_A_TIME.items()
        if profile[loop]
    )
    waiting = Routines(elf, ram=PEER_RAM, waits=True)
    sample = [waiting.call(name, seed(i), message(i), signature) for i in range(_WITH_WAITS)]
    return _summary(calls, sample=sample) | {
        "signatures": digest.hexdigest(),
        "cycles a word at a time": (profile.total() + saved) / len(calls),
    }


def _cycles_a_word(routines: Routines, loop: str) -> float:
    def cycles(words: int) -> int:
        source = [bytes(WORD * words)] if "memcpy" in loop else []
        return routines.call(loop, bytearray(WORD * words), *source, WORD * words).cycles

    return (cycles(512) - cycles(256)) / 256


def algorithm(elf: Path, name: str, count: int) -> Figures:
    """Key generation and `count` signatures, with the workspace that the firmware gives them."""
    routines = Routines(elf)
    if name in ("ES256", "Ed25519"):
        operations, curve = _curve_operations(routines), name.replace("ES256", "P-256")
        keygen = _summary([operations[f"{curve} public key"](i) for i in range(_FEW)])
        calls, words = [operations[f"{curve} signature"](i) for i in range(count)], 0
    else:
        scheme = Scheme(routines, int(name[-2:]), hybrid=name.startswith("hybrid"))
        *_, least, words, _ = scheme.workspaces
        keygen = _summary([scheme.public_key(seed(i))[1] for i in range(_FEW)], least)
        calls = [scheme.sign(seed(i), message(i))[1] for i in range(count)]
    profile = sum((call.profile for call in calls), Counter[str]())
    return {
        "keygen": keygen,
        "sign": _summary(calls, words) | spread([call.cycles for call in calls]),
        "profile": {name: total / count for name, total in profile.most_common(_PROFILE_LINES)},
    }


def _curve_operations(routines: Routines) -> dict[str, Callable[[int], Call]]:
    call, point = routines.call, bytearray(65)
    call("bench_p256_public_key", seed(0), point)
    return {
        "P-256 public key": lambda i: call("bench_p256_public_key", seed(i), bytearray(65)),
        "P-256 signature": lambda i: call("bench_p256_sign", seed(i), seed(i + 1), bytearray(72)),
        "P-256 ECDH": lambda i: call("bench_p256_ecdh", seed(i), point, bytearray(32)),
        "Ed25519 public key": lambda i: call("bench_ed25519_public_key", seed(i), bytearray(32)),
        "Ed25519 signature": lambda i: call(
            "bench_ed25519_sign", seed(i), bytearray(64), *sized(message(i))
        ),
    }


def _summary(calls: list[Call], words: int = 0, sample: list[Call] | None = None) -> Figures:
    """RAM is the workspace and the peak stack, without the buffers for input and output.

    The share of waits for flash is that of `sample`, or else of `calls` if they estimated it.
    """
    cycles = statistics.fmean(call.cycles for call in calls)
    figures = {"cycles": cycles, "ram": WORD * words + max(call.stack for call in calls)}
    sample = sample or calls
    if sample[0].waits:
        slowdown = sum(it.cycles_with_waits for it in sample) / sum(it.cycles for it in sample)
        figures["with waits"] = cycles * slowdown
    return figures
