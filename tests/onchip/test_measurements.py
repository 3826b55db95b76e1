"""The benchmark repeats a measurement exactly when something that it depends on has changed."""

from dev.bench import cache, primitives
from dev.bench.build import routines_elf
from dev.bench.cache import Measurement
from dev.checkout import ROOT, SOFT_FLOAT


def test_a_measurement_is_kept_for_the_same_binary_arguments_and_model(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    elf = tmp_path / "routines"
    elf.write_bytes(routines_elf().read_bytes())

    def keygen(level):
        return Measurement(("keygen",), primitives.key_generation, (elf, level))

    assert keygen(44).kept() is None
    figures = keygen(44).take()
    assert keygen(44).kept() == figures == primitives.key_generation(routines_elf(), 44)
    assert keygen(65).kept() is None
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_CORE", cache._CORE[1:])
        assert keygen(44).kept() is None
    elf.write_bytes(routines_elf(SOFT_FLOAT).read_bytes())
    assert keygen(44).kept() is None


def test_each_source_that_the_digest_names_exists():
    assert [pattern for pattern in cache._WHOLE_KEY if not any(ROOT.glob(pattern))] == []
