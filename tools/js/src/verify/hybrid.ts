/** The verifier of docs/hybrid-format.md. It shares no cryptography with the key. */

import { p256 } from "@noble/curves/nist.js";
import { equalBytes } from "@noble/curves/utils.js";
import { concatBytes } from "@noble/hashes/utils.js";
import { type Hybrid, splitHalves } from "../algorithms.js";

const POINT_LENGTH = 65;
/** The CBOR of `{1: 7, 3: alg, -1: bytes}` before its bytes, with zeros for the two numbers. */
const KEY_HEAD = [0xa3, 0x01, 0x07, 0x03, 0x3a, 0, 0, 0, 0, 0x20, 0x59, 0, 0];
const ALG_OFFSET = 5;
const LENGTH_OFFSET = 11;

export class HybridKey {
  readonly #hybrid: Hybrid;
  readonly #point: Uint8Array;
  readonly #mlDsaKey: Uint8Array;

  /** A COSE key has one encoding, so that no two parsers can read it differently. */
  constructor(hybrid: Hybrid, cose: Uint8Array) {
    const length = POINT_LENGTH + (hybrid.mlDsa.lengths.publicKey ?? 0);
    const head = Uint8Array.from(KEY_HEAD);
    const fields = new DataView(head.buffer);
    fields.setUint32(ALG_OFFSET, -1 - hybrid.alg);
    fields.setUint16(LENGTH_OFFSET, length);
    const bytes = Uint8Array.from(cose.subarray(head.length));
    if (!equalBytes(cose.subarray(0, head.length), head) || bytes.length !== length) {
      throw new Error(
        `A ${hybrid.name} key is {1: 7, 3: ${hybrid.alg}, -1: ${length} bytes} in canonical CBOR, and this one is not`,
      );
    }
    this.#hybrid = hybrid;
    this.#point = bytes.subarray(0, POINT_LENGTH);
    this.#mlDsaKey = bytes.subarray(POINT_LENGTH);
    if (!p256.utils.isValidPublicKey(this.#point, false)) {
      throw new Error(`The ${hybrid.name} key does not start with an uncompressed P-256 point`);
    }
  }

  /** Why the signature is refused, or `undefined` if both halves verify. */
  objection(message: Uint8Array, signature: Uint8Array): string | undefined {
    const { name, label, mlDsa } = this.#hybrid;
    const { inner, outer } = splitHalves(signature);
    const labelled = concatBytes(label, message);
    if (outer.length !== mlDsa.lengths.signature) {
      return `The signature does not have the two halves of ${name}`;
    }
    if (!p256.verify(inner, labelled, this.#point, { format: "der", lowS: false })) {
      return "The ECDSA half of the signature does not verify";
    }
    if (!mlDsa.verify(outer, concatBytes(labelled, inner), this.#mlDsaKey)) {
      return "The ML-DSA half of the signature does not verify";
    }
    return undefined;
  }

  verifies(message: Uint8Array, signature: Uint8Array): boolean {
    return this.objection(message, signature) === undefined;
  }
}
