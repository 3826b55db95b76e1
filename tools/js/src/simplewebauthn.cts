/**
 * As simplewebauthn.ts, for `require`. The library's CommonJS build has settings of its own, so
 * wrapping its other build would miss the roots that a CommonJS site trusts.
 */

import * as library from "@simplewebauthn/server";
import * as helpers from "@simplewebauthn/server/helpers";
import { adapt } from "./verify/adapter.js";

export * from "@simplewebauthn/server";
export { HYBRID_ALGORITHMS } from "./verify/adapter.js";

export const {
  generateRegistrationOptions,
  verifyRegistrationResponse,
  verifyAuthenticationResponse,
} = adapt(library, helpers);
