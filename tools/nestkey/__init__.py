"""Host tools for the nestkey security key.

Programs may rely on the command line, the pytest fixture `test_key`, and what `nestkey.verifier`,
`nestkey.verifier.webauthn` and `nestkey.testing` list in `__all__`. Every other module is internal,
and may change in any release.
"""
