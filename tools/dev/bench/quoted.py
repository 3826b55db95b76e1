"""Other people's figures, which this benchmark does not measure."""

#: pqm4 at commit cc2c1b9 under the same cycle model: millions of cycles and kB of stack, by level.
PQM4 = {
    "pqm4 m4f": {44: (5.08, 47), 65: (8.20, 73), 87: (12.22, 113)},
    "pqm4 m4fstack": {44: (12.94, 8), 65: (25.02, 11), 87: (36.99, 13)},
}
#: The code of Ghinea et al. in its stack mode, likewise. It is round 3's Dilithium.
PAPER = {"The paper's code": {44: (49.58, 24), 65: (105.04, 27), 87: (142.73, 30)}}

#: What the three crates took under an independent implementation of the cycle model.
PEER_CYCLES = {
    "libcrux-ml-dsa": {44: 9.31e6, 65: 15.16e6, 87: 21.87e6},
    "ml-dsa": {44: 19.61e6, 65: 29.51e6, 87: 37.71e6},
    "fips204": {44: 18.84e6, 65: 28.87e6, 87: 38.32e6},
}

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
