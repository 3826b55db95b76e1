/** The `prf` extension (WebAuthn section 10.1.4), over CTAP's hmac-secret. */

import { sha256 } from "@noble/hashes/sha2.js";
import { toMap } from "../device/cbor.js";
import type { Device } from "../device/device.js";
import { authenticate } from "../device/pin-protocol.js";
import { base64url, bytes } from "./fields.js";
import type { ExtensionInputsJSON, ExtensionOutputsJSON, PrfInputs } from "./json.js";

const HMAC_SECRET = { keyAgreement: 1, saltEnc: 2, saltAuth: 3, pinUvAuthProtocol: 4 };
const CONTEXT = Buffer.from("WebAuthn PRF\0");
const OUTPUT_LENGTH = 32;

/** One or two salts, joined. */
export function saltsOf(inputs: PrfInputs | undefined): Uint8Array | undefined {
  if (!inputs) {
    return undefined;
  }
  const given = inputs.second === undefined ? [inputs.first] : [inputs.first, inputs.second];
  return Buffer.concat(given.map((it) => sha256(Buffer.concat([CONTEXT, bytes(it, "prf input")]))));
}

/** The salts of `evalByCredential`, under their credentials' IDs. */
export function saltsByCredential(
  prf: ExtensionInputsJSON["prf"],
  allowed: Uint8Array[],
): Map<string, Uint8Array | undefined> {
  const entries = Object.entries(prf?.evalByCredential ?? {});
  if (entries.length > 0 && allowed.length === 0) {
    throw new DOMException("prf.evalByCredential needs allowCredentials.", "NotSupportedError");
  }
  const ids = new Set(allowed.map(base64url));
  if (!entries.every(([id]) => ids.has(id))) {
    throw new DOMException("prf.evalByCredential names an ID that is not allowed.", "SyntaxError");
  }
  return new Map(entries.map(([id, inputs]) => [id, saltsOf(inputs)]));
}

export function hmacSecretInput({ secret }: Device, salts: Uint8Array): unknown {
  const saltEnc = secret.encrypt(salts);
  const { pinUvAuthParam: saltAuth, pinUvAuthProtocol } = authenticate(secret.hmacKey, saltEnc);
  const { keyAgreement } = secret;
  return toMap(HMAC_SECRET, { keyAgreement, saltEnc, saltAuth, pinUvAuthProtocol });
}

export function prfResults(device: Device, output: unknown): ExtensionOutputsJSON["prf"] {
  if (!(output instanceof Uint8Array)) {
    return {};
  }
  const secrets = device.secret.decrypt(output);
  const [first, second] = [secrets.subarray(0, OUTPUT_LENGTH), secrets.subarray(OUTPUT_LENGTH)];
  const results = {
    first: base64url(first),
    ...(second.length > 0 && { second: base64url(second) }),
  };
  return { results };
}
