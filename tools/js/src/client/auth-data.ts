/** Authenticator data (WebAuthn section 6.1), and the credential's public key in it. */

import { COSE } from "../algorithms.js";
import { decode, fromMap } from "../device/cbor.js";

export const FLAGS_OFFSET = 32;
export const COUNTER_OFFSET = 33;
export const AAGUID_OFFSET = 37;
export const ID_LENGTH_OFFSET = 53;
const ID_OFFSET = 55;

export const Flag = { USER_PRESENT: 0x01, USER_VERIFIED: 0x04, ATTESTED: 0x40 } as const;

/** The DER of a SubjectPublicKeyInfo before the key's own bytes (RFCs 5480, 8410 and 9881). */
const SPKI_HEADS: Record<number, string> = {
  [COSE.ES256]: "3059301306072a8648ce3d020106082a8648ce3d03010703420004",
  [COSE.Ed25519]: "302a300506032b6570032100",
  [COSE["ML-DSA-44"]]: "30820532300b06096086480165030403110382052100",
  [COSE["ML-DSA-65"]]: "308207b2300b0609608648016503040312038207a100",
  [COSE["ML-DSA-87"]]: "30820a32300b060960864801650304031303820a2100",
};

export interface AttestedCredential {
  id: Uint8Array;
  alg: number;
  spki: Uint8Array | undefined;
}

export function attestedCredential(authData: Uint8Array): AttestedCredential {
  const { id, coseKey } = splitAttested(authData);
  // Under -1, ML-DSA has its key and the others their curve's number.
  const { alg, ...parts } = fromMap<{ alg: number; pub: unknown; x: unknown; y: unknown }>(
    { alg: 3, pub: -1, x: -2, y: -3 },
    coseKey,
  );
  const key = Object.values(parts).filter((part) => part instanceof Uint8Array);
  const head = SPKI_HEADS[alg];
  return { id, alg, spki: head ? Buffer.concat([Buffer.from(head, "hex"), ...key]) : undefined };
}

export function extensionOutput(authData: Uint8Array, name: string): unknown {
  const isAttested = Buffer.from(authData).readUInt8(FLAGS_OFFSET) & Flag.ATTESTED;
  const encoded = isAttested ? splitAttested(authData).rest : authData.subarray(AAGUID_OFFSET);
  return encoded.length > 0 ? (decode(encoded)[0] as Map<string, unknown>).get(name) : undefined;
}

function splitAttested(authData: Uint8Array): {
  id: Uint8Array;
  coseKey: unknown;
  rest: Uint8Array;
} {
  const keyOffset = ID_OFFSET + Buffer.from(authData).readUInt16BE(ID_LENGTH_OFFSET);
  const [coseKey, rest] = decode(authData.subarray(keyOffset));
  return { id: authData.subarray(ID_OFFSET, keyOffset), coseKey, rest };
}
