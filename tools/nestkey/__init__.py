"""Host tools for the nestkey security key.

Programs may rely on what `nestkey.verifier` and `nestkey.emulator` list in `__all__`, and on the
command line. Every other module is internal, and may change in any release.
"""
