"""Finding a key's secrets in its flash, and searching its RAM for them."""

from hashlib import sha256, sha512, shake_256

from nestkey.emulator import EmulatedKey
from nestkey.emulator.cycles import SP
from nestkey.emulator.image import readable
from rig import STORE

MASTER, PIN_RECORD, FIRST_PASSKEY = 1, 2, 64
MESSAGE_LEN = 7609
#: An idle key goes on using this much below its stack pointer. It is searched, but is not zero.
IN_USE_WHEN_IDLE = 1024
#: No secret may leave this many bytes in a row.
PIECE = 8


def core(key):
    return key.chip.cpu if isinstance(key, EmulatedKey) else key.kernel.cpu


def storage(key):
    return key.flash[STORE] if isinstance(key, EmulatedKey) else key.storage.memory


def record(key, number):
    """A record's value, behind its version. docs/store.md has the layout."""
    memory, header = storage(key), 16 if isinstance(key, EmulatedKey) else 0
    starts = (page + header + 408 * it for page in range(0, len(memory), 4096) for it in range(10))
    cells = (memory[start : start + 408] for start in starts)
    cell = next(
        it for it in cells if it[:4] == b"\xff" * 4 and it[16:18] == number.to_bytes(2, "little")
    )
    return bytes(cell[25 : 24 + int.from_bytes(cell[18:20], "little")])


def signing_secrets(algorithm, seed):
    def p256(seed):
        scalar = sha256(b"nestkey-v1-P256-secret" + seed + b"\0").digest()
        return [seed, scalar, scalar[::-1]]

    def ml_dsa(seed):
        shape = {"44": b"\4\4", "65": b"\6\5", "87": b"\x08\7"}[algorithm.name[-2:]]
        return [seed, shake_256(seed + shape).digest(128)[32:]]

    if algorithm.family == "classical":
        return [*p256(seed), sha512(seed).digest()]
    if algorithm.family == "post-quantum":
        return ml_dsa(seed)
    label = f"nestkey-hybrid-v1-P256-ML-DSA-{algorithm.name[-2:]}".encode()
    inner, outer = (sha256(label + half + seed).digest() for half in (b"inner", b"outer"))
    return [seed, *p256(inner), *ml_dsa(outer)]


def watched(protocol, secrets):
    """A PIN protocol that adds its shared secrets to `secrets`, and all that they encrypt."""

    class Watched(protocol):
        def encapsulate(self, peer):
            public, shared = super().encapsulate(peer)
            secrets.append(shared)
            return public, shared

        def encrypt(self, shared, plain):
            sealed = super().encrypt(shared, plain)
            secrets.extend([sealed, plain.rstrip(b"\0")])
            return sealed

        def decrypt(self, shared, sealed):
            secrets.append(sealed)
            return super().decrypt(shared, sealed)

    return Watched()


def found(secrets, memory):
    """Each secret of which `memory` holds a piece, in hex, and the offset of that piece."""
    places = {}
    for secret in secrets:
        assert len(secret) >= PIECE
        pieces = (secret[at : at + PIECE] for at in range(len(secret) - PIECE + 1))
        if (place := max(memory.find(piece) for piece in pieces)) >= 0:
            places[secret.hex()] = place
    return places


def settled(key):
    """Waits out the check of its store that the Tock app makes for some seconds after a start."""
    for _ in range(1000):
        key.take_profile()
        key.wait(40)
        if not any("nestkey_store::mirror::cells" in name for name in key.take_profile()):
            return key
    raise AssertionError("the key never became idle")


def check_clean(key, secrets):
    """The named secrets must be nowhere in RAM. Masks and rejected candidates have no names, but
    live only in the stack and the message buffer, so those must be zero."""
    cpu = core(settled(key))
    while isinstance(key, EmulatedKey) and key.chip.nvic.active:
        key.wait(0.01)
    symbols = cpu.images[0].symbols
    [buffer] = (symbols[it] for it in symbols if readable(it).endswith(("::BUFFER", "::BUFFERS")))
    assert not any(cpu.read(buffer.start, MESSAGE_LEN)), "the message buffer is not zero"
    dead = cpu.get(SP) - cpu.ram_range.start - IN_USE_WHEN_IDLE
    assert dead > 40_000 and not any(cpu.ram[:dead]), "the dead stack is not zero"
    assert not any(cpu.fpu_registers), "the FPU is not zero"
    places = found(secrets, cpu.ram)
    assert not places, f"in RAM, where the dead stack ends at {dead + IN_USE_WHEN_IDLE}: {places}"
