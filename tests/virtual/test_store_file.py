"""The virtual key's store: as releases left it, killed under load, and on a full disk."""

import random
import resource
import signal
import subprocess
import threading
from contextlib import suppress

import pytest
from fido2.ctap2 import Config, LargeBlobs

import frozen_stores
import store_layout
from nestkey.ceremonies.client import log_in, register
from nestkey.device.vendor import describe
from nestkey.device.virtual import VirtualKey, wait_for_socket
from rig import ES256, PERMISSION, RK, SILENT, connect, refused, token


@pytest.mark.parametrize("name", frozen_stores.ROOM)
def test_a_released_store_opens_whole_and_takes_a_round(virtual_key_binary, folder, name):
    (folder / "key.store").write_bytes(frozen_stores.contents(name))
    with VirtualKey(virtual_key_binary, folder) as key:
        frozen_stores.check(ctap := connect(key), name)
        frozen_stores.go_round(ctap, Config(ctap, *token(ctap, PERMISSION.AUTHENTICATOR_CFG)))
    stores = frozen_stores.contents(name), key.store.read_bytes()
    before, after = (store_layout.values(it, store_layout.PASSKEYS) for it in stores)
    assert before == after


def test_the_stuck_stores_are_as_bad_as_their_names_say():
    stuck, full = frozen_stores.contents("v1-stuck"), frozen_stores.contents("v1-stuck-full")
    assert not store_layout.free_pages(stuck) and not store_layout.free_pages(full)
    assert b"\xff" * store_layout.CELL_LEN not in full[store_layout.LOG_PAGES.start :]
    assert len({at // store_layout.PAGE_LEN for at in store_layout.cells(full).values()}) == 64


def test_a_newer_store_is_refused_and_left_alone(virtual_key_binary, folder):
    newer = frozen_stores.contents().replace(b"nk\x01\xfe", b"nk\x02\xfd")
    (folder / "key.store").write_bytes(newer)
    with VirtualKey(virtual_key_binary, folder) as key:
        ctap = connect(key)
        assert describe(ctap).store == "newer"
        with refused(0xE1):
            ctap.reset()
    assert key.store.read_bytes() == newer


class Load:
    """Changes to a key, and what it must hold after them. One may not have been acknowledged."""

    def __init__(self, users):
        self.chance, self.users = random.Random(users), users
        self.passkeys, self.blobs, self.counter = {}, [[]], 0

    def register(self, ctap, user):
        self.passkeys.pop(user, None)
        made, answer = register(ctap, ES256, user={"id": user.to_bytes(2)}, options=RK)
        assert answer.auth_data.counter > self.counter
        self.passkeys[user], self.counter = made, answer.auth_data.counter

    def change(self, ctap):
        if self.chance.random() < 0.3:
            return self.register(ctap, self.chance.randrange(self.users))
        self.blobs.append([{1: self.chance.randbytes(self.chance.randrange(1200))}])
        LargeBlobs(ctap).write_blob_array(self.blobs[-1])
        del self.blobs[:-1]

    def check(self, ctap, passkeys):
        description = describe(ctap)
        assert (description.store, description.damaged) == ("ok", [])
        assert ctap.info.remaining_disc_creds == 500 - self.users
        blob = LargeBlobs(ctap).read_blob_array()
        assert blob in self.blobs
        self.blobs = [blob]
        for credential in passkeys:
            log_in(ctap, credential, options=SILENT)


@pytest.mark.parametrize("users", [4, 500])
def test_a_thousand_kills_under_load_lose_nothing_and_leave_room(virtual_key_binary, folder, users):
    load, torn = Load(users), 0
    with VirtualKey(virtual_key_binary, folder) as key:
        ctap = connect(key)
        for user in range(users):
            load.register(ctap, user)
        frozen_stores.go_round(ctap, Config(ctap))
    for _ in range(1000):
        left = key.store.read_bytes()
        with VirtualKey(virtual_key_binary, folder) as key:
            load.check(ctap := connect(key), list(load.passkeys.values())[-1:])
            torn += (mounted := key.store.read_bytes()) != left
            assert store_layout.free_pages(mounted)
            killer = threading.Timer(load.chance.uniform(0, 0.01), key.stop)
            killer.start()
            with suppress(OSError):
                while True:
                    load.change(ctap)
            killer.join()
    assert torn > 30, "the kills must come in the middle of changes"
    with VirtualKey(virtual_key_binary, folder) as key:
        frozen_stores.go_round(ctap := connect(key), Config(ctap))
        load.check(ctap, load.passkeys.values())


@pytest.mark.parametrize("pages", [3, 30, 65])
def test_a_full_disk_loses_nothing(virtual_key_binary, folder, pages):
    def fill_the_disk():
        """Writes past this point in a file now fail."""
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (pages * store_layout.PAGE_LEN + 100,) * 2)

    load = Load(4)
    with VirtualKey(virtual_key_binary, folder) as key:
        ctap = connect(key)
        for user in range(load.users):
            load.register(ctap, user)
        frozen_stores.go_round(ctap, Config(ctap))
    command = [virtual_key_binary, "--socket", key.socket, "--store", key.store, "--touch", "auto"]
    with subprocess.Popen(command, preexec_fn=fill_the_disk, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_socket(key.socket, process)
            ctap = connect(key)
            with refused(0xE2):
                for _ in range(2000):
                    load.change(ctap)
        finally:
            process.kill()
    with VirtualKey(virtual_key_binary, folder) as key:
        frozen_stores.go_round(ctap := connect(key), Config(ctap))
        load.check(ctap, load.passkeys.values())
