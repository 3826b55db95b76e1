/** An ES256 key that lasts for one ceremony, and takes a hybrid's place before the library. */

import { p256 } from "@noble/curves/nist.js";
import { concatBytes, hexToBytes } from "@noble/hashes/utils.js";

/** The CBOR of `{1: 2, 3: -7, -1: 1, -2: x, -3: y}` before each coordinate. */
const BEFORE_X = hexToBytes("a5010203262001215820");
const BEFORE_Y = hexToBytes("225820");

export class StandIn {
  readonly #secret = p256.utils.randomSecretKey();

  coseKey(): Uint8Array<ArrayBuffer> {
    const point = p256.getPublicKey(this.#secret, false);
    return concatBytes(BEFORE_X, point.subarray(1, 33), BEFORE_Y, point.subarray(33)).slice();
  }

  sign(message: Uint8Array): Uint8Array<ArrayBuffer> {
    return p256.sign(message, this.#secret, { format: "der" }).slice();
  }
}
