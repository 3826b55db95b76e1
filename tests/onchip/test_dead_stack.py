"""What the library crates leave behind on a Cortex-M, with no runner to wipe after them."""

from itertools import count

from dev.bench.calls import LEVELS, WORD, Scheme, seed, sized
from nestkey.emulator.cpu import RAM_START
from nestkey.emulator.cycles import SP


def operations(routines):
    for number in count():
        name = bytearray(64)
        if not (length := routines.call("bench_operation_name", number, *sized(name)).value):
            return
        yield number, name[:length].decode()


def residue(routines, number, level, words):
    """How far down each byte of the dead stack is that depends on the seed, and the FPU's too."""
    peer, stacks, registers = bytearray(65), [], set()
    routines.call("bench_p256_public_key", seed(9), peer)
    for i in range(4):
        buffers = (*sized(bytearray(5000)), *sized(bytearray(WORD * words), WORD))
        call = routines.call("bench_operation", number, level, seed(i), peer, *buffers)
        stacks.append(routines.cpu.ram[: routines.cpu.get(SP) - RAM_START][: -call.stack - 1 : -1])
        registers.add(routines.cpu.fpu_registers)
    depths = [depth for depth, it in enumerate(zip(*stacks, strict=True)) if len(set(it)) > 1]
    return depths, len(registers) > 1


def test_the_dead_stack_is_the_same_whatever_the_seed(routines):
    found = {}
    for number, name in operations(routines):
        for level in LEVELS if name.startswith(("ML-DSA", "hybrid")) else LEVELS[:1]:
            sizes = Scheme(routines, level).workspaces
            # Only this level's shipped workspace caches a part of the matrix, and some of t0 in it.
            partial = [sizes.shipped] * (level == 87 and name == "ML-DSA signature")
            for words in sizes.smallest, *partial, sizes.largest:
                depths, in_fpu = residue(routines, number, level, words)
                if depths:
                    found[name] = f"{len(depths)} bytes, from {depths[0]} to {depths[-1]} down"
                elif in_fpu:
                    found[name] = "the FPU's registers"
    assert found.pop("careless").startswith("32 bytes")
    assert found == {}
