"""The test key's requests and answers as lines of JSON, for programs in other languages."""

import json
from typing import Any

from nestkey.testing.key import TestKey, WebAuthnError


def answer(key: TestKey, line: bytes) -> str:
    try:
        return json.dumps({"result": _perform(key, line)})
    except WebAuthnError as error:
        return json.dumps({"error": {"name": error.name, "message": error.message}})


def _perform(key: TestKey, line: bytes) -> dict[str, Any]:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise WebAuthnError("TypeError", f"the line is not JSON: {error}") from None
    match request:
        case {"create": options, "origin": str(origin)}:
            return key.create(options, origin)
        case {"get": options, "origin": str(origin)}:
            return key.get(options, origin)
    raise WebAuthnError("TypeError", 'a request has "create" or "get", and "origin"')
