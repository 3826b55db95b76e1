"""`nestkey demo`: a hybrid-87 registration and login on a virtual key, told step by step."""

import os

from fido2.ctap2.base import Ctap2

from nestkey.algorithms import BY_NAME
from nestkey.ceremonies import client
from nestkey.cli.software import plugged_in
from nestkey.device.virtual import VirtualKey, find_program, scratch_folder
from nestkey.verifier import judge_halves


def demo() -> None:
    """Register and log in with hybrid-87 on a new virtual key, and verify the signature."""
    challenge = os.urandom(32)
    with (
        scratch_folder() as folder,
        plugged_in(VirtualKey(find_program(), folder)) as key,
        key.device() as device,
    ):
        ctap = Ctap2(device)
        credential, _ = client.register(ctap, BY_NAME["hybrid-87"])
        print(f"Registered with hybrid-87 at {client.RP_ID}, on a virtual key.")
        login = client.log_in(ctap, credential, challenge=challenge)
    halves = judge_halves(credential.public_key, login.auth_data + challenge, login.signature)
    print("Logged in.")
    print(f"  public key  {len(credential.public_key[-1]):,} bytes")
    print(f"  signature   {' + '.join(f'{half.size:,} bytes of {half.name}' for half in halves)}")
    print("verified")
