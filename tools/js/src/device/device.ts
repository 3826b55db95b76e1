/** A key that is plugged in, together with the PIN that its user knows. */

import { randomBytes } from "node:crypto";
import { isUint8Array } from "node:util/types";
import { sha256 } from "@noble/hashes/sha2.js";
import { shake256 } from "@noble/hashes/sha3.js";
import { Core } from "./core.js";
import { type Authorized, clientPin, getInfo } from "./ctap.js";
import { authenticate, PROTOCOL, type Random, SharedSecret } from "./pin-protocol.js";

export const Permission = {
  MAKE_CREDENTIAL: 0x01,
  GET_ASSERTION: 0x02,
  LARGE_BLOB_WRITE: 0x10,
  CONFIG: 0x20,
} as const;

/** Gives the members that authorize a message, or none if the user is not verified. */
export type Token = (...message: Uint8Array[]) => Authorized;
export const NO_TOKEN: Token = () => ({});

const SET_PIN = 0x03;
const GET_TOKEN_WITH_PERMISSIONS = 0x09;
const PADDED_PIN_LENGTH = 64;
const PIN_HASH_LENGTH = 16;

/** The user cannot do what the key asks. */
export class UserError extends Error {}

export class Device {
  hasPin: boolean;
  /** The owner has chosen that every ceremony takes the PIN. */
  readonly alwaysUv: boolean;
  /** Whether a credential that is not a passkey can be made without the PIN. */
  readonly makeCredUvNotRqd: boolean;
  readonly #pin: Uint8Array | undefined;
  #secret: SharedSecret | undefined;

  /** A key that has no PIN is given `pin`. */
  static async start(
    { pin, seed = randomBytes(32) }: { pin?: string; seed?: string | number | Uint8Array },
    state?: Uint8Array,
  ): Promise<Device> {
    if (typeof seed !== "string" && typeof seed !== "number" && !isUint8Array(seed)) {
      throw new TypeError("A seed is a string, a number or a Uint8Array.");
    }
    // With the state in it, a key that is loaded does not make its earlier credentials again.
    const stream = shake256
      .create()
      .update(sha256(state ?? new Uint8Array()))
      .update(isUint8Array(seed) ? seed : Buffer.from(String(seed)));
    const random = (length: number) => stream.xof(length);
    return new Device(await Core.start(random(32), state), random, pin);
  }

  private constructor(
    readonly core: Core,
    readonly random: Random,
    pin: string | undefined,
  ) {
    const { options } = getInfo(core, {});
    this.hasPin = options.get("clientPin") === true;
    this.alwaysUv = options.get("alwaysUv") === true;
    this.makeCredUvNotRqd = options.get("makeCredUvNotRqd") === true;
    this.#pin = pin === undefined ? undefined : encodePin(pin);
    if (this.#pin && !this.hasPin) {
      this.#setPin(this.#pin);
    }
  }

  /** It lasts until a wrong PIN. */
  get secret(): SharedSecret {
    this.#secret ??= new SharedSecret(this.core, this.random);
    return this.#secret;
  }

  /** Enters the PIN, for a pinUvAuthToken (section 6.5.5.7.2). */
  token(permissions: number, rpId?: string): Token {
    if (!this.#pin) {
      const state = this.hasPin ? "the key's PIN was not given" : "the key has no PIN";
      throw new UserError(`The user must be verified, but ${state}: open it with { pin }.`);
    }
    const secret = this.secret;
    this.#secret = undefined;
    const { pinUvAuthToken } = clientPin(this.core, {
      pinUvAuthProtocol: PROTOCOL,
      subCommand: GET_TOKEN_WITH_PERMISSIONS,
      keyAgreement: secret.keyAgreement,
      pinHashEnc: secret.encrypt(sha256(this.#pin).subarray(0, PIN_HASH_LENGTH)),
      permissions,
      rpId,
    });
    this.#secret = secret;
    const token = secret.decrypt(pinUvAuthToken);
    return (...message) => authenticate(token, ...message);
  }

  /** For commands that take a token only if there is a PIN. */
  tokenIfPin(permissions: number, rpId?: string): Token {
    return this.hasPin ? this.token(permissions, rpId) : NO_TOKEN;
  }

  #setPin(pin: Uint8Array): void {
    const { keyAgreement, hmacKey } = this.secret;
    const newPinEnc = this.secret.encrypt(Buffer.concat([pin], PADDED_PIN_LENGTH));
    const param = authenticate(hmacKey, newPinEnc);
    clientPin(this.core, { subCommand: SET_PIN, keyAgreement, newPinEnc, ...param });
    this.hasPin = true;
  }
}

/** What pinUvAuthParam covers first, in the commands that are not ceremonies. */
export function commandPrefix(command: number, subCommand: number): Uint8Array {
  return Uint8Array.of(...Array(32).fill(0xff), command, subCommand);
}

function encodePin(pin: string): Uint8Array {
  const text = typeof pin === "string" ? pin.normalize("NFC") : "";
  if ([...text].length < 4 || Buffer.byteLength(text) >= PADDED_PIN_LENGTH) {
    throw new TypeError("A PIN is a string of at least 4 characters and at most 63 bytes.");
  }
  return Buffer.from(text);
}
