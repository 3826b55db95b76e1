/** The CTAP2 commands that the client sends. Names and numbers are those of CTAP's section 6. */

import { decode, encode, fromMap, type Labels, toMap } from "./cbor.js";
import type { Core } from "./core.js";

export const Status = {
  LARGE_BLOB_STORAGE_FULL: 0x18,
  CREDENTIAL_EXCLUDED: 0x19,
  UNSUPPORTED_ALGORITHM: 0x26,
  KEY_STORE_FULL: 0x28,
  NO_CREDENTIALS: 0x2e,
  PIN_INVALID: 0x31,
  PIN_BLOCKED: 0x32,
  PIN_AUTH_BLOCKED: 0x34,
  PIN_POLICY_VIOLATION: 0x37,
  REQUEST_TOO_LARGE: 0x39,
  STORE_DAMAGED: 0xe0,
  STORE_NEWER: 0xe1,
} as const;

const REASONS: Record<number, string> = {
  [Status.CREDENTIAL_EXCLUDED]: "The key holds one of the credentials in excludeCredentials.",
  [Status.UNSUPPORTED_ALGORITHM]: "The key offers none of the algorithms in pubKeyCredParams.",
  [Status.KEY_STORE_FULL]: "The key has no room for another passkey.",
  [Status.NO_CREDENTIALS]: "The key holds no credential that fits the request.",
  [Status.PIN_INVALID]: "The PIN is wrong.",
  [Status.PIN_BLOCKED]: "The PIN is blocked, after too many wrong ones.",
  [Status.PIN_AUTH_BLOCKED]: "The PIN was wrong three times in a row.",
  [Status.PIN_POLICY_VIOLATION]: "The PIN is too short for this key, or must be changed.",
  [Status.REQUEST_TOO_LARGE]: "The request is too long for the key.",
  [Status.STORE_DAMAGED]: "The key's state is damaged.",
  [Status.STORE_NEWER]: "The key's state was saved by a later release.",
};

export class CtapError extends Error {
  constructor(readonly status: number) {
    super(REASONS[status] ?? `The key answered with CTAP status 0x${status.toString(16)}.`);
  }
}

/** Gives `undefined` if the key answers with `status`. */
export function unless<T>(status: number, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof CtapError && error.status === status) {
      return undefined;
    }
    throw error;
  }
}

export interface Authorized {
  pinUvAuthParam?: Uint8Array;
  pinUvAuthProtocol?: number;
}

interface Descriptor {
  id: Uint8Array;
  type: "public-key";
}

export function descriptor(id: Uint8Array): Descriptor {
  return { id, type: "public-key" };
}

export const makeCredential = command<
  Authorized & {
    clientDataHash: Uint8Array;
    rp: object;
    user: object;
    pubKeyCredParams: object[];
    excludeList?: Descriptor[];
    extensions?: object;
    options?: { rk: boolean };
  },
  { fmt: string; authData: Uint8Array; attStmt: Map<string, unknown>; largeBlobKey?: Uint8Array }
>(
  0x01,
  {
    clientDataHash: 1,
    rp: 2,
    user: 3,
    pubKeyCredParams: 4,
    excludeList: 5,
    extensions: 6,
    options: 7,
    pinUvAuthParam: 8,
    pinUvAuthProtocol: 9,
  },
  { fmt: 1, authData: 2, attStmt: 3, largeBlobKey: 5 },
);

export interface Assertion {
  credential: unknown;
  authData: Uint8Array;
  signature: Uint8Array;
  user?: unknown;
  numberOfCredentials?: number;
  largeBlobKey?: Uint8Array;
}

const ASSERTION: Labels<Assertion> = {
  credential: 1,
  authData: 2,
  signature: 3,
  user: 4,
  numberOfCredentials: 5,
  largeBlobKey: 7,
};

export function credentialIdOf(assertion: Assertion): Uint8Array {
  return fromMap<{ id: Uint8Array }>({ id: "id" }, assertion.credential).id;
}

/** Only a passkey has a user, and only a verified user gets the names. */
export function userOf(assertion: Assertion): { id?: Uint8Array; name?: string } {
  return fromMap<{ id?: Uint8Array; name?: string }>({ id: "id", name: "name" }, assertion.user);
}

export const getAssertion = command<
  Authorized & {
    rpId: string;
    clientDataHash: Uint8Array;
    allowList?: Descriptor[];
    extensions?: object;
    options?: { up: boolean };
  },
  Assertion
>(
  0x02,
  {
    rpId: 1,
    clientDataHash: 2,
    allowList: 3,
    extensions: 4,
    options: 5,
    pinUvAuthParam: 6,
    pinUvAuthProtocol: 7,
  },
  ASSERTION,
);

export const getInfo = command<object, { options: Map<string, boolean> }>(0x04, {}, { options: 4 });

export const clientPin = command<
  Authorized & {
    subCommand: number;
    keyAgreement?: unknown;
    newPinEnc?: Uint8Array;
    pinHashEnc?: Uint8Array;
    permissions?: number;
    rpId?: string;
  },
  { keyAgreement: unknown; pinUvAuthToken: Uint8Array }
>(
  0x06,
  {
    pinUvAuthProtocol: 1,
    subCommand: 2,
    keyAgreement: 3,
    pinUvAuthParam: 4,
    newPinEnc: 5,
    pinHashEnc: 6,
    permissions: 9,
    rpId: 10,
  },
  { keyAgreement: 1, pinUvAuthToken: 2 },
);

export const getNextAssertion = command<object, Assertion>(0x08, {}, ASSERTION);

export const LARGE_BLOBS = 0x0c;
export const largeBlobs = command<
  Authorized & { get?: number; set?: Uint8Array; offset: number; length?: number },
  { config: Uint8Array }
>(
  LARGE_BLOBS,
  { get: 1, set: 2, offset: 3, length: 4, pinUvAuthParam: 5, pinUvAuthProtocol: 6 },
  { config: 1 },
);

export const CONFIG = 0x0d;
export const config = command<
  Authorized & { subCommand: number; subCommandParams: unknown },
  object
>(CONFIG, { subCommand: 1, subCommandParams: 2, pinUvAuthProtocol: 3, pinUvAuthParam: 4 }, {});

function command<Request extends object, Response>(
  code: number,
  request: Labels<Request>,
  response: Labels<Response>,
): (core: Core, parameters: Request) => Response {
  return (core, parameters) => {
    const map = toMap(request, parameters);
    const message = Buffer.concat([Uint8Array.of(code), ...(map.size > 0 ? [encode(map)] : [])]);
    if (message.length > core.maxMessageLength) {
      throw new CtapError(Status.REQUEST_TOO_LARGE);
    }
    const answer = core.exchange(message);
    if (answer[0]) {
      throw new CtapError(answer[0]);
    }
    return fromMap(response, answer.length > 1 ? decode(answer.subarray(1))[0] : undefined);
  };
}
