"""Other people's figures, which this benchmark does not measure."""

#: What pqm4 publishes for its fastest code (benchmarks.md at commit cc2c1b9), from an STM32L4R5
#: board: millions of cycles for key generation plus signing, and kB of stack to sign, by level.
PQM4_NAME = "pqm4 m4f (published, on a board)"
PQM4 = {44: (5.37, 44.8), 65: (8.71, 68.9), 87: (12.22, 107.9)}
#: The same for verification with its code for small stacks.
PQM4_SMALL_NAME = "pqm4 m4fstack (published, on a board)"
PQM4_SMALL_VERIFY = {44: (3.24, 2.7), 65: (5.73, 2.7), 87: (9.91, 2.7)}

#: What the three crates took under a separate implementation of the cycle model, with a standard
#: library that copies and clears one word a turn. They only serve to check ours.
PEER_CYCLES = {
    "libcrux-ml-dsa": {44: 9.31e6, 65: 15.16e6, 87: 21.87e6},
    "ml-dsa": {44: 19.61e6, 65: 29.51e6, 87: 37.71e6},
    "fips204": {44: 18.84e6, 65: 28.87e6, 87: 38.32e6},
}

#: The cycles that P256-Cortex-M4's README gives for an nRF52840 with its cache on. The p256-cm4
#: crate has the same assembly, so these check the estimate of waits for flash.
P256_BOARD_CYCLES = {"P-256 public key": 327e3, "P-256 ECDH": 906e3}

#: The paper's times on a real board, in ms: key generation, then signing.
PAPER_MS = {
    "ES256": (115.7, 188.0),
    "ML-DSA-44": (82.3, 1053.1),
    "ML-DSA-65": (142.4, 2077.3),
    "ML-DSA-87": (271.4, 3305.1),
    "hybrid-44": (207.5, 1417.5),
    "hybrid-65": (258.5, 2420.7),
    "hybrid-87": (393.1, 3378.5),
}
