"""What the figures are held to."""

from collections.abc import Iterator, Mapping

from dev.bench import quoted
from dev.bench.figures import Figures

#: How much worse than the baseline a figure may get.
TOLERANCE = 0.02
#: How far a peer may be from its known figure before the cycle model is in doubt.
PEER_TOLERANCE = 0.03
#: A figure with waits also changes with where the linker puts each function, so it gets more room,
#: both over its baseline and around a board's published figure.
WAITS_TOLERANCE = 0.1

#: Modelled cycles, ms or bytes that a figure must never pass, whatever the baseline says.
LIMITS = {
    "ml-dsa/44/sign/shipped/cycles": 3_450_000,
    "ml-dsa/65/sign/shipped/cycles": 5_300_000,
    "ml-dsa/87/sign/shipped/cycles": 9_000_000,
    "ml-dsa/44/keygen/cycles": 1_550_000,
    "ml-dsa/65/keygen/cycles": 2_700_000,
    "ml-dsa/87/keygen/cycles": 4_600_000,
    "ml-dsa/44/sign/smallest/ram": 5_000,
    "ml-dsa/65/sign/smallest/ram": 6_500,
    "ml-dsa/87/sign/smallest/ram": 8_000,
    **{f"ml-dsa/{level}/smallest verify/ram": 2_700 for level in (44, 65, 87)},
    # The smallest workspaces stay faster than pqm4's code for small stacks.
    "ml-dsa/44/sign/smallest/cycles": 12_000_000,
    "ml-dsa/65/sign/smallest/cycles": 23_000_000,
    "ml-dsa/87/sign/smallest/cycles": 33_000_000,
    **{
        f"ml-dsa/{level}/smallest verify/cycles": round(millions * 1e6)
        for level, (millions, _) in quoted.PQM4_SMALL_VERIFY.items()
    },
    # A program that uses `min_workspace` is no slower than it was, and signs in no more RAM.
    "ml-dsa/44/sign/small/cycles": 7_736_000,
    "ml-dsa/65/sign/small/cycles": 13_522_000,
    "ml-dsa/87/sign/small/cycles": 20_235_000,
    "ml-dsa/44/verify/cycles": 1_283_000,
    "ml-dsa/65/verify/cycles": 2_201_000,
    "ml-dsa/87/verify/cycles": 3_832_000,
    "ml-dsa/87/sign/small/ram": 13_432,
    "curves/P-256 public key/cycles": 300_000,
    "curves/P-256 signature/cycles": 450_000,
    "curves/P-256 ECDH/cycles": 1_050_000,
    "curves/Ed25519 signature/cycles": 1_500_000,
    "image/rest of a login/hybrid-87": 300_000,
    # A locked key's slot is 288 KiB for ever, and later releases have to fit too.
    "update image/bytes": 280_000,
    "image/peak RAM": 65_536,
    "nfc/cost/bytes": 12_000,
    "nfc/cost/percent more cycles in a USB login": 2,
    "nfc/extended APDUs/register": 1_500,
    "nfc/extended APDUs/login": 1_000,
    "nfc/short APDUs/register": 1_500,
    "nfc/short APDUs/login": 1_000,
    "backup/flash/bytes": 30_000,
}
#: What a backup and a restore of any size must keep to. The quick form takes only the small one.
BACKUP_LIMITS = {
    "create/ms": 15_000,
    "restore/ms": 60_000,
    **{f"{step}/presses": 1 for step in ("create", "restore")},
    **{f"{step}/longest silence": 100 for step in ("create", "restore")},
}


def complaints(measured: Mapping[str, float], baseline: Mapping[str, float]) -> Iterator[str]:
    """Each figure that is past its limit, or is worse than the baseline allows."""
    of_backups = {
        name: BACKUP_LIMITS[name.split("/", 3)[-1]]
        for name in measured
        if name.startswith("backup/passkeys/")
    }
    for name, limit in (LIMITS | of_backups).items():
        if measured[name] > limit:
            yield f"{name} is {measured[name]:,.0f}, and its limit is {limit:,}"
    for name, before in baseline.items():
        tolerance = WAITS_TOLERANCE if name.endswith("with waits") else TOLERANCE
        if measured[name] > before * (1 + tolerance):
            yield f"{name} is {measured[name]:,.0f}, up from {before:,.0f}"


def doubts(figures: Figures) -> Iterator[str]:
    """Each peer that signs differently from us, or that shows a fault in the cycle model."""
    for crate, levels in figures["peers"].items():
        for level, figure in levels.items():
            if figure["signatures"] != figures["ml-dsa"][level]["sign"]["shipped"]["signatures"]:
                yield f"{crate} and nestkey disagree on a signature at level {level}"
            known = quoted.PEER_CYCLES[crate][int(level)]
            if abs(figure["cycles a word at a time"] / known - 1) > PEER_TOLERANCE:
                yield f"{crate} at {level} is off its known figure: check the cycle model"
    for name, published in quoted.P256_BOARD_CYCLES.items():
        if abs(figures["p256-cm4"][name]["with waits"] / published - 1) > WAITS_TOLERANCE:
            yield f"p256-cm4's {name} is off a board's figure: check the estimate of waits"
