"""The fixture that pytest finds once this package is installed."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from nestkey.testing import TestKey


@pytest.fixture
def test_key() -> Iterator["TestKey"]:
    """A new, empty security key with a PIN. `create` and `get` take and return WebAuthn's JSON."""
    # Every run of pytest loads this file, so only a test that wants the key pays for the rest.
    from nestkey.testing import TestKey

    with TestKey() as key:
        yield key
