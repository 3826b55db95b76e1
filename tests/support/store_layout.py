"""The bare-metal store's bytes as docs/store.md gives them, read with none of the key's code."""

PAGE_LEN, CELL_LEN, VALUE = 4096, 408, 24
LOG_PAGES = range(2 * PAGE_LEN, 66 * PAGE_LEN, PAGE_LEN)
ROOT, MASTER, PIN_RECORD, SETTINGS, ATTESTATION, ENTERPRISE, BLOB = 0, 1, 2, 3, 4, 5, 15
BACKUP_KEYS, RECOVERY_KEYS = [62], [*range(6, 15), 63]
SECOND_COPY = 0x8000
ATTESTATION_CHUNKS, PASSKEYS = range(16, 28), range(64, 564)


def cells(store):
    """Where each record starts, by its key's number."""
    starts = (page + 16 + CELL_LEN * number for page in LOG_PAGES for number in range(10))
    live = (at for at in starts if store[at : at + 8] == b"\xff" * 4 + bytes(4))
    return {int.from_bytes(store[at + 16 : at + 18], "little"): at for at in live}


def values(store, keys):
    def value(at):
        length = int.from_bytes(store[at + 18 : at + 20], "little")
        return bytes(store[at + VALUE : at + VALUE + length])

    return {key: value(at) for key, at in cells(store).items() if key in keys}


def free_pages(store):
    return [page for page in LOG_PAGES if store[page + 12 : page + 16] == b"\xff" * 4]


def without(store, *keys):
    """The store with every copy of those records overwritten."""
    damaged = bytearray(store)
    for key, at in cells(store).items():
        if key & ~SECOND_COPY in keys:
            damaged[at : at + CELL_LEN] = b"\x5a" * CELL_LEN
    return bytes(damaged)
