/** Verifies a hybrid signature, for a server that uses another WebAuthn library, or none. */

import { decode } from "cborg";
import { COSE_ALG, hybridOf } from "./algorithms.js";
import { HybridKey } from "./verify/hybrid.js";

/**
 * Returns if both halves verify, and otherwise throws an error that names the cause.
 *
 * `coseKey` is the credential's public key as it was registered. In WebAuthn, `message` is the
 * authenticator data, followed by the SHA-256 of the client data.
 */
export function verify(coseKey: Uint8Array, message: Uint8Array, signature: Uint8Array): void {
  const fields: unknown = decode(coseKey, { useMaps: true });
  const hybrid = fields instanceof Map && hybridOf(fields.get(COSE_ALG));
  if (!hybrid) {
    throw new Error("The COSE key's algorithm is not a hybrid");
  }
  const objection = new HybridKey(hybrid, coseKey).objection(message, signature);
  if (objection !== undefined) {
    throw new Error(objection);
  }
}
