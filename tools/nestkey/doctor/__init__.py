"""The checks of `nestkey doctor`: of this computer, of the key, and of the installed clients."""
