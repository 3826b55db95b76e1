/** What a test can script to go wrong, and the false responses that are made for it. */

import { sha256 } from "@noble/hashes/sha2.js";
import { HYBRIDS, type Hybrid, splitHalves } from "../algorithms.js";
import type { Core } from "../device/core.js";
import { COUNTER_OFFSET, FLAGS_OFFSET, Flag } from "./auth-data.js";

const FALSE_DATA = ["user-not-present", "user-not-verified", "counter-goes-back"] as const;
const FALSE_HALVES = ["bad-ecdsa", "bad-ml-dsa", "missing-ecdsa", "missing-ml-dsa"] as const;
export const FAULTS = ["cancel", "timeout", "absent", ...FALSE_DATA, ...FALSE_HALVES] as const;

/**
 * What goes wrong in a ceremony.
 *
 * - `cancel` and `timeout` reject at once with a `NotAllowedError`.
 * - `absent` leaves the request waiting until its `timeout` has passed, or it is aborted.
 * - The others give a response with that one thing wrong, and all else rightly signed.
 */
export type Fault = (typeof FAULTS)[number];

/** A fault with which there is still a response. */
export type Forgery = Exclude<Fault, "cancel" | "timeout" | "absent">;

/** A test asked for a fault that its ceremony cannot show. */
export class ScriptError extends Error {
  constructor(fault: Fault, needs: string) {
    super(`The scripted fault "${fault}" needs ${needs}.`);
  }
}

export interface Signed {
  authData: Uint8Array;
  signature: Uint8Array;
}

export function isAboutHalves(fault: Forgery): boolean {
  return FALSE_HALVES.some((it) => it === fault);
}

export function falseAuthData(fault: Forgery, authData: Uint8Array): Uint8Array {
  const changed = Buffer.from(authData);
  const clear = (flag: number) =>
    changed.writeUInt8(changed.readUInt8(FLAGS_OFFSET) & ~flag, FLAGS_OFFSET);
  if (fault === "user-not-present") {
    clear(Flag.USER_PRESENT);
  } else if (fault === "user-not-verified") {
    clear(Flag.USER_VERIFIED);
  } else if (fault === "counter-goes-back") {
    // The key's very first count. Zero would say that it has no counter.
    changed.writeUInt32BE(1, COUNTER_OFFSET);
  }
  return changed;
}

/** Has the credential sign again, with the one thing wrong. */
export function forge(
  core: Core,
  fault: Forgery,
  { id, clientDataHash }: { id: Uint8Array; clientDataHash: Uint8Array },
  honest: Uint8Array,
): Signed {
  const authData = falseAuthData(fault, honest);
  const message = Buffer.concat([authData, clientDataHash]);
  const { seed, signature } = core.signUnchecked(id, message);
  if (!isAboutHalves(fault)) {
    return { authData, signature };
  }
  const { inner, outer } = splitHalves(signature);
  // A plain ML-DSA signature is no longer than the half alone, and a classical one far shorter.
  const hybrid = HYBRIDS.find((it) => it.mlDsa.lengths.signature === outer.length);
  if (!hybrid) {
    throw new ScriptError(fault, "a hybrid credential");
  }
  switch (fault) {
    case "missing-ecdsa":
      return { authData, signature: outer };
    case "missing-ml-dsa":
      return { authData, signature: inner };
    case "bad-ml-dsa":
      return { authData, signature: Buffer.concat([inner, flipped(outer, 0)]) };
    default:
      return { authData, signature: nest(hybrid, seed, message, flipped(inner, inner.length - 1)) };
  }
}

/**
 * ML-DSA signs the ECDSA half, so it must sign a bad one too. Otherwise a verifier that skips
 * ECDSA would still refuse, and its test would pass.
 */
function nest(
  hybrid: Hybrid,
  seed: Uint8Array,
  message: Uint8Array,
  inner: Uint8Array,
): Uint8Array {
  const { label, mlDsa } = hybrid;
  const { secretKey } = mlDsa.keygen(sha256(Buffer.concat([label, Buffer.from("outer"), seed])));
  const outer = mlDsa.sign(Buffer.concat([label, message, inner]), secretKey, {
    extraEntropy: false,
  });
  return Buffer.concat([inner, outer]);
}

function flipped(bytes: Uint8Array, index: number): Uint8Array {
  return bytes.map((byte, at) => (at === index ? byte ^ 1 : byte));
}
