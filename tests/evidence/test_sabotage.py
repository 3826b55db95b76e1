from dev.checkout import ROOT
from dev.sabotage import faults


def test_each_listed_fault_still_has_its_one_place_in_the_source():
    places = {
        name: (ROOT / it.file).read_text("utf-8").count(it.sound) for name, it in faults().items()
    }
    assert places and {name for name, count in places.items() if count != 1} == set()
