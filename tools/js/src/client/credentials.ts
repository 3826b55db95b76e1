/** Finds out which credentials the key holds, by logins with no press, which count for nothing. */

import * as ctap from "../device/ctap.js";
import { type Device, Permission, type Token } from "../device/device.js";
import { base64url } from "./fields.js";

/** A discoverable credential. Its two IDs are base64url. */
export interface Passkey {
  credentialId: string;
  userHandle: string;
  /** A key with no PIN keeps this to itself. */
  userName?: string;
}

/** WebAuthn's limit. A longer ID is nobody's, and might not fit a message. */
const MAX_ID_LENGTH = 1023;

/** The first answer to `ask`, which gets the IDs one by one, so that a list may be of any length. */
export function firstHeld<T>(ids: Uint8Array[], ask: (id: Uint8Array) => T): T | undefined {
  for (const id of ids.filter((it) => it.length <= MAX_ID_LENGTH)) {
    const answer = ctap.unless(ctap.Status.NO_CREDENTIALS, () => ask(id));
    if (answer) {
      return answer;
    }
  }
  return undefined;
}

export function probe(device: Device, token: Token, rpId: string, id?: Uint8Array): ctap.Assertion {
  const clientDataHash = new Uint8Array(32);
  return ctap.getAssertion(device.core, {
    rpId,
    clientDataHash,
    allowList: id && [ctap.descriptor(id)],
    options: { up: false },
    ...token(clientDataHash),
  });
}

/** Newest first. */
export function listPasskeys(device: Device, rpId: string): Passkey[] {
  const token = device.tokenIfPin(Permission.GET_ASSERTION, rpId);
  const newest = ctap.unless(ctap.Status.NO_CREDENTIALS, () => probe(device, token, rpId));
  if (!newest) {
    return [];
  }
  const length = (newest.numberOfCredentials ?? 1) - 1;
  const others = Array.from({ length }, () => ctap.getNextAssertion(device.core, {}));
  return [newest, ...others].map((assertion) => {
    const { id = new Uint8Array(), name } = ctap.userOf(assertion);
    const credentialId = base64url(ctap.credentialIdOf(assertion));
    return { credentialId, userHandle: base64url(id), ...(name && { userName: name }) };
  });
}
