"""Measures the cryptography by itself, one routine at a time."""

import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from dev.bench.calls import SIGNATURE_LEN, WORD, WORKLOAD_SIZE, Scheme, message, seed, sized
from dev.bench.figures import Figures, spread
from nestkey.emulator.routine import Call, Routines
from nestkey.errors import Failure

#: Some peers need more than the chip has.
PEER_RAM = 1024 * 1024
#: Enough for operations whose time hardly varies.
_FEW = 8
_PROFILE_LINES = 12
#: A standard library built from source moves four words a turn: 19 cycles to copy them and 12 to
#: clear them, where loops of one word take 32 and 24.
_SAVED_BY_UNROLLING = {
    **dict.fromkeys(("__aeabi_memcpy4", "__aeabi_memcpy8"), 32 / 19 - 1),
    **dict.fromkeys(("__aeabi_memclr4", "__aeabi_memclr8"), 24 / 12 - 1),
}


def ml_dsa(elf: Path, level: int, steps: int) -> Figures:
    """`steps` is the number of workspace sizes to try between the smallest and the largest."""
    scheme = Scheme(Routines(elf), level)
    least, shipped, most = scheme.workspaces
    between = [least + (most - least) * step // (steps + 1) for step in range(1, steps + 1)]
    sizes = {"smallest": least, **{str(words): words for words in between}, "largest": most}

    def signing(words: int | None) -> Figures:
        calls = [scheme.sign(seed(i), message(i), words)[1] for i in range(WORKLOAD_SIZE)]
        return _summary(calls, words or shipped)

    keys = [scheme.public_key(seed(i)) for i in range(_FEW)]
    checks = [
        scheme.verify(key, message(i), scheme.sign(seed(i), message(i))[0])
        for i, (key, _) in enumerate(keys)
    ]
    return {
        "keygen": _summary([call for _, call in keys], least),
        "verify": _summary(checks, least),
        "sign": {"shipped": signing(None)} | {name: signing(size) for name, size in sizes.items()},
    }


def curves(elf: Path) -> Figures:
    operations = _curve_operations(Routines(elf))
    return {name: _summary([call(i) for i in range(_FEW)]) for name, call in operations.items()}


def peer(elf: Path, ours: Path, crate: str, level: int) -> Figures:
    routines, scheme = Routines(elf, ram=PEER_RAM), Scheme(Routines(ours), level)
    name, calls = f"bench_{crate.replace('-', '_')}_{level}", []
    for i in range(WORKLOAD_SIZE):
        signature = bytearray(SIGNATURE_LEN[level])
        calls.append(routines.call(name, seed(i), message(i), signature))
        if signature != scheme.sign(seed(i), message(i))[0]:
            raise Failure(f"{crate} and nestkey disagree on signature {i} at level {level}")
    profile = sum((call.profile for call in calls), Counter[str]())
    unrolling = sum(profile[name] * share for name, share in _SAVED_BY_UNROLLING.items())
    return _summary(calls) | {"unrolling": unrolling / len(calls)}


def algorithm(elf: Path, name: str, count: int) -> Figures:
    """Key generation and `count` signatures, with the workspace that the firmware gives them."""
    routines = Routines(elf)
    if name in ("ES256", "Ed25519"):
        operations, curve = _curve_operations(routines), name.replace("ES256", "P-256")
        keygen = _summary([operations[f"{curve} public key"](i) for i in range(_FEW)])
        calls, words = [operations[f"{curve} signature"](i) for i in range(count)], 0
    else:
        scheme = Scheme(routines, int(name[-2:]), hybrid=name.startswith("hybrid"))
        least, words, _ = scheme.workspaces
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


def _summary(calls: list[Call], words: int = 0) -> Figures:
    """RAM is the workspace and the peak stack, without the buffers for input and output."""
    return {
        "cycles": statistics.fmean(call.cycles for call in calls),
        "ram": WORD * words + max(call.stack for call in calls),
    }
