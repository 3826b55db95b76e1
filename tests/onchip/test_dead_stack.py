"""What the library crates leave behind on a Cortex-M, with no runner to wipe after them."""

from itertools import count

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from dev.bench.build import routines_elf
from dev.bench.calls import LEVELS, WORD, Scheme, seed, sized
from dev.checkout import BUILD, CORTEX_M33, FIRMWARE, HARD_FLOAT, cargo, ensure_target
from nestkey.emulator.cpu import RAM_START, Core
from nestkey.emulator.cycles import SP
from nestkey.emulator.routine import Routines

PEER = ec.derive_private_key(9, ec.SECP256R1()).public_key()
PEER = PEER.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def operations(routines):
    for number in count():
        name = bytearray(64)
        if not (length := routines.call("bench_operation_name", number, *sized(name)).value):
            return
        yield number, name[:length].decode()


def residue(routines, number, level, words):
    """How far down each byte of the dead stack is that depends on the seed, and the FPU's too."""
    stacks, registers = [], set()
    for i in range(4):
        buffers = (*sized(bytearray(5000)), *sized(bytearray(WORD * words), WORD))
        call = routines.call("bench_operation", number, level, seed(i), PEER, *buffers)
        stacks.append(routines.cpu.ram[: routines.cpu.get(SP) - RAM_START][: -call.stack - 1 : -1])
        registers.add(routines.cpu.fpu_registers)
    depths = [depth for depth, it in enumerate(zip(*stacks, strict=True)) if len(set(it)) > 1]
    return depths, len(registers) > 1


def leaves_nothing(routines, bench, levels):
    found = {}
    for number, name in operations(routines):
        has_levels = name.startswith(("ML-DSA", "hybrid"))
        for level in levels if has_levels else levels[:1]:
            sizes = Scheme(bench, level).workspaces
            # Only this level's shipped workspace caches a part of the matrix, and some of t0 in it.
            partial = [sizes.shipped] * (level == 87 and name == "ML-DSA signature")
            for words in (sizes.smallest, *partial, sizes.largest)[: None if has_levels else 1]:
                depths, in_fpu = residue(routines, number, level, words)
                if depths:
                    found[name] = f"{len(depths)} bytes, from {depths[0]} to {depths[-1]} down"
                elif in_fpu:
                    found[name] = "the FPU's registers"
    assert int(found.pop("careless").split()[0]) >= 32
    assert found == {}


def test_the_dead_stack_is_the_same_whatever_the_seed(routines):
    leaves_nothing(routines, routines, LEVELS)


@pytest.mark.parametrize(
    ("target", "profile"),
    [(HARD_FLOAT, "release"), (HARD_FLOAT, "dev"), (CORTEX_M33, "release")],
    ids=["release", "unoptimised", "portable"],
)
def test_that_holds_with_cargos_default_profiles(target, profile):
    """They have no link-time optimisation, and so other frames than the firmware's."""
    ensure_target(target)
    output = BUILD / "default-profiles"
    cargo(
        *("rustc", "--locked", "--package=nestkey-dead-stack", "--example=chip"),
        *(f"--target={target}", f"--profile={profile}", f"--target-dir={output}"),
        *("--config=profile.dev.opt-level=0", "--"),
        f"-Clink-arg=-T{FIRMWARE / 'bench' / 'routines.ld'}",
    )
    elf = output / target / ("debug" if profile == "dev" else profile) / "examples" / "chip"
    routines = Routines(elf, core=Core.CORTEX_M33 if target == CORTEX_M33 else Core.CORTEX_M4)
    leaves_nothing(routines, Routines(routines_elf()), LEVELS[:1] if profile == "dev" else LEVELS)
