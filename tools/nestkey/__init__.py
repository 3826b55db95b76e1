"""Host tools for the nestkey security key.

Programs may rely on the command line, and on what `nestkey.verifier` lists in `__all__`. Every
other module is internal, and may change in any release.
"""
