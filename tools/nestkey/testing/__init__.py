"""A security key, and the browser in front of it, for the tests of a relying party.

With pytest, ask for the fixture `test_key`. Elsewhere, use `with TestKey() as key`.
"""

from nestkey.testing.key import TestKey, WebAuthnError

__all__ = ["TestKey", "WebAuthnError"]
