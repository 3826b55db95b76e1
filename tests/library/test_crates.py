"""Each library crate can be packaged, and a program outside the checkout can depend on it."""

import re
import shutil
import subprocess
import tarfile
import tomllib

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import mldsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from dev.bench.calls import LEVELS, SIGNATURE_LEN, sized
from dev.checkout import CORTEX_M33, FIRMWARE, HARD_FLOAT, ROOT, ensure_target
from nestkey.emulator.cpu import Core
from nestkey.emulator.routine import Routines

CRATES = sorted(folder.name for folder in (ROOT / "crates").iterdir())
LICENCES = "LICENSE-APACHE", "LICENSE-MIT"
MANIFEST = """
[package]
name = "outside"
edition = "2024"

[profile.release]
lto = true
"""


@pytest.fixture(scope="module")
def packages(repository, cargo, output):
    """Cargo also builds each package, from the files in it alone."""
    cargo(repository, "package", "--locked", *(f"--package=nestkey-{name}" for name in CRATES))
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    return {name: output / "package" / f"nestkey-{name}-{version}.crate" for name in CRATES}


@pytest.mark.parametrize("name", CRATES)
def test_a_package_has_its_readme_licences_metadata_and_a_tested_example(packages, name):
    with tarfile.open(packages[name]) as archive:
        files = {it.name.split("/", 1)[1]: archive.extractfile(it).read() for it in archive}
    assert [files[it] for it in LICENCES] == [(ROOT / it).read_bytes() for it in LICENCES]
    manifest, readme = tomllib.loads(files["Cargo.toml"].decode()), files["README.md"].decode()
    assert {"description", "license", "keywords", "categories"} <= manifest["package"].keys()

    [shown] = re.findall(rf"cargo run -p nestkey-{name} --example (\w+)", readme)
    [example] = (it for it in manifest["example"] if it["name"] == shown)
    in_the_docs = f'include_str!("../{example["path"]}")'.encode() in files["src/lib.rs"]
    assert example.get("test") or in_the_docs, "`cargo test` does not run it"
    for link in re.findall(r"\]\(([^)#]+)", readme):
        assert (ROOT / "crates" / name / link).exists(), link


@pytest.fixture(scope="module")
def program(tmp_path_factory, repository, cargo):
    """tests/outside, with its dependencies added as the READMEs say."""
    folder = tmp_path_factory.mktemp("outside")
    shutil.copytree(ROOT / "tests" / "outside" / "src", folder / "src")
    (folder / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(ROOT / "Cargo.lock", folder)  # so that it gets the versions that we test with
    url = repository.as_uri()
    cargo(folder, "add", "nestkey-mldsa", "--git", url, "--features=pkcs8,signature")
    others = (f"nestkey-{name}" for name in CRATES if name != "mldsa")
    cargo(folder, "add", *others, "--git", url, "--optional")
    return folder


@pytest.fixture(scope="module")
def host(program, cargo, output):
    cargo(program, "build", "--all-features")
    return lambda data: subprocess.check_output([output / "debug" / "outside"], input=data)


@pytest.fixture(scope="module", params=[HARD_FLOAT, CORTEX_M33], ids=["m4", "m33 without dsp"])
def chip(request, program, cargo, output):
    target = request.param
    ensure_target(target)
    link = f"-Clink-arg=-T{FIRMWARE / 'bench' / 'routines.ld'}", "-Clink-arg=--entry=bench_boot"
    cargo(program, "rustc", "--release", f"--target={target}", "--", *link)
    core = Core.CORTEX_M33 if target == CORTEX_M33 else Core.CORTEX_M4
    routines = Routines(output / target / "release" / "outside", core=core)
    assert ("nestkey_keccak_permute" in routines.image.symbols) == (target == HARD_FLOAT)
    return routines


def test_every_crate_compiles_for_a_chip(program, cargo):
    ensure_target(HARD_FLOAT)
    cargo(program, "check", "--all-features", f"--target={HARD_FLOAT}")


def passes_both_ways(exchange, level):
    key = getattr(mldsa, f"MLDSA{level}PrivateKey").generate()
    private = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    assert exchange(private + public + key.sign(b"other")) == b""
    reply = exchange(private + public + key.sign(b"hello"))
    assert reply[: -SIGNATURE_LEN[level]] == private + public
    key.public_key().verify(reply[-SIGNATURE_LEN[level] :], b"reply")


@pytest.mark.parametrize("level", LEVELS)
def test_keys_and_signatures_pass_between_cryptography_and_a_host(host, level):
    passes_both_ways(host, level)


@pytest.mark.parametrize("level", LEVELS)
def test_keys_and_signatures_pass_between_cryptography_and_a_chip(chip, level):
    def exchange(data):
        out = bytearray(8192)
        length = chip.call("bench_exchange", *sized(data), out).value
        return bytes(out[:length])

    passes_both_ways(exchange, level)


def test_the_example_bootloader_starts_only_what_cryptography_signed(chip):
    key, length = mldsa.MLDSA65PrivateKey.generate(), 100_001
    signed = length.to_bytes(4, "little") + bytes(i % 251 for i in range(length))

    def boot(slot):
        return chip.call("bench_boot", key.public_key().public_bytes_raw(), *sized(slot))

    slot = signed + key.sign(signed, b"firmware image")
    call = boot(slot)
    assert call.value == length
    assert call.stack < 16_000
    for at in 0, 3, 4, len(signed) - 1, len(signed):
        assert boot(slot[:at] + bytes([slot[at] ^ 1]) + slot[at + 1 :]).value == 0
    for refused in signed + key.sign(signed), slot[:-1], b"\xff" * len(slot), b"":
        assert boot(refused).value == 0


@pytest.fixture(scope="module")
def chosen_cpu(tmp_path_factory):
    """What the one build script that decides would tell the assembler, for a target and flags."""
    folder = tmp_path_factory.mktemp("script")
    script = folder / "build"
    source = ROOT / "crates" / "wipe" / "build.rs"
    subprocess.run(["rustc", "--edition=2024", source, "-o", script], check=True)

    def run(target, flags):
        env = {"TARGET": target, "CARGO_ENCODED_RUSTFLAGS": flags.replace(" ", "\x1f")}
        said = subprocess.check_output([script], env=env | {"OPT_LEVEL": "3", "OUT_DIR": folder})
        return re.findall(r"metadata=cpu=cortex-(\w+)", said.decode())

    return run


@pytest.mark.parametrize(
    ("target", "flags", "cpu"),
    [
        ("thumbv7em-none-eabi", "", ["m4"]),
        ("thumbv7m-none-eabi", "", []),
        ("thumbv8m.base-none-eabi", "-Ctarget-feature=+dsp", []),
        (CORTEX_M33, "", []),
        (CORTEX_M33, "-Ctarget-cpu=cortex-m33", ["m33"]),
        ("thumbv8m.main-none-eabi", "-C target-cpu=cortex-m85 -Clto", ["m33"]),
        (CORTEX_M33, "--codegen=target_feature=+fp64,+dsp", ["m33"]),
        (CORTEX_M33, "-Ctarget-feature=-dsp -Ctarget-cpu=cortex-m33", []),
        (CORTEX_M33, "-Ctarget-feature=+dsp,-dsp", []),
        (CORTEX_M33, "-Ctarget-cpu=cortex-m33 -Ctarget-cpu=generic", []),
    ],
)
def test_the_assembly_is_on_only_where_its_instructions_exist(chosen_cpu, target, flags, cpu):
    assert chosen_cpu(target, flags) == cpu


def test_no_assembly_names_a_core_of_its_own():
    """With link-time optimisation, it would hold for the assembly of the user too."""
    sources = list((ROOT / "crates").rglob("*.s"))
    assert sources
    assert [it for it in sources if re.search(r"^\s*\.(cpu|arch)\b", it.read_text(), re.M)] == []
