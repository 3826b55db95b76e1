"""The ways in which emulation ends early."""


class EmulatorError(Exception):
    """The emulator cannot do what was asked."""


class BadFile(EmulatorError):
    """A file is not the firmware, or the flash, that it was given as."""


class Violation(EmulatorError):
    """The code did something that a real chip would not tolerate, or that the model lacks."""


class Fault(Violation):
    """A violation for which a real core takes a HardFault."""


class PowerCut(EmulatorError):
    """The power failed in a flash operation, as `Flash.cut_after` had asked."""
