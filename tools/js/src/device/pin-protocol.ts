/** The client's side of PIN/UV auth protocol two (CTAP section 6.5.7). */

import { createCipheriv, createDecipheriv, createECDH, createHmac, hkdfSync } from "node:crypto";
import { fromMap, toMap } from "./cbor.js";
import type { Core } from "./core.js";
import { type Authorized, clientPin } from "./ctap.js";

export const PROTOCOL = 2;

/** The client's random bytes. They come from the key's seed, so that a run can be repeated. */
export type Random = (length: number) => Uint8Array;

const GET_KEY_AGREEMENT = 0x02;
const IV_LENGTH = 16;
const COSE_KEY = { kty: 1, alg: 3, crv: -1, x: -2, y: -3 };
const EC2_P256_ECDH = { kty: 2, alg: -25, crv: 1 };
const UNCOMPRESSED = Uint8Array.of(4);

export function authenticate(key: Uint8Array, ...message: Uint8Array[]): Required<Authorized> {
  const pinUvAuthParam = createHmac("sha256", key).update(Buffer.concat(message)).digest();
  return { pinUvAuthParam, pinUvAuthProtocol: PROTOCOL };
}

export class SharedSecret {
  /** Our public key, for the key to derive the same secret. */
  readonly keyAgreement: unknown;
  readonly hmacKey: Uint8Array;
  readonly #aesKey: Uint8Array;
  readonly #random: Random;

  constructor(core: Core, random: Random) {
    const answer = clientPin(core, { pinUvAuthProtocol: PROTOCOL, subCommand: GET_KEY_AGREEMENT });
    const theirs = fromMap<{ x: Uint8Array; y: Uint8Array }>(COSE_KEY, answer.keyAgreement);
    const ours = createECDH("prime256v1");
    // Any 31 bytes are less than the curve's order.
    ours.setPrivateKey(random(31));
    const z = ours.computeSecret(Buffer.concat([UNCOMPRESSED, theirs.x, theirs.y]));
    const derive = (info: string) => Buffer.from(hkdfSync("sha256", z, Buffer.alloc(32), info, 32));
    const point = ours.getPublicKey();
    const [x, y] = [point.subarray(1, 33), point.subarray(33)];
    this.keyAgreement = toMap(COSE_KEY, { ...EC2_P256_ECDH, x, y });
    this.hmacKey = derive("CTAP2 HMAC key");
    this.#aesKey = derive("CTAP2 AES key");
    this.#random = random;
  }

  encrypt(plaintext: Uint8Array): Uint8Array {
    const iv = this.#random(IV_LENGTH);
    const cipher = createCipheriv("aes-256-cbc", this.#aesKey, iv).setAutoPadding(false);
    return Buffer.concat([iv, cipher.update(plaintext), cipher.final()]);
  }

  decrypt(ciphertext: Uint8Array): Uint8Array {
    const iv = ciphertext.subarray(0, IV_LENGTH);
    const cipher = createDecipheriv("aes-256-cbc", this.#aesKey, iv).setAutoPadding(false);
    return Buffer.concat([cipher.update(ciphertext.subarray(IV_LENGTH)), cipher.final()]);
  }
}
