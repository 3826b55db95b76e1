"""A hybrid-87 registration and login on the emulated chip, told step by step."""

from pathlib import Path

from fido2.ctap2.base import Ctap2

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies import client
from nestkey.emulator import CYCLES_PER_MS, EmulatedKey
from nestkey.emulator.chip import RAM_SIZE
from nestkey.verifier import judge_halves


def run(elf: Path) -> None:
    key = EmulatedKey(elf)
    print(f"Booting {elf.name} ({key.images[0].size:,} bytes) on the emulated nRF52840.")
    ctap = Ctap2(key.device())
    print(f"It enumerates as '{key.enumerate().product}' after {key.milliseconds:.0f} modelled ms.")

    def step(title: str, began: tuple[float, int]) -> None:
        took, busy = key.milliseconds - began[0], (key.busy_cycles - began[1]) / CYCLES_PER_MS
        print(f"{title}: {took:.0f} modelled ms with USB and the press, {busy:.0f} computing.")

    began = key.milliseconds, key.busy_cycles
    credential, _ = client.register(ctap, BY_NAME["hybrid-87"])
    step(f"Registered with hybrid-87 at {client.RP_ID}", began)
    peak_ram = key.peak_ram

    key.power_cycle()
    ctap = Ctap2(key.device())
    challenge = b"a challenge from the demo's site"
    began = key.milliseconds, key.busy_cycles
    login = client.log_in(ctap, credential, challenge=challenge)
    step("Unplugged, plugged in again, and logged in", began)

    halves = judge_halves(credential.public_key, login.auth_data + challenge, login.signature)
    print(f"  public key  {len(credential.public_key[-1]):,} bytes")
    print(f"  signature   {' + '.join(f'{half.size:,} bytes of {half.name}' for half in halves)}")
    print(f"  peak RAM    {max(peak_ram, key.peak_ram):,} of {RAM_SIZE:,} bytes")
    print("verified, by python-fido2 and cryptography. Nothing here ran on a physical board.")
