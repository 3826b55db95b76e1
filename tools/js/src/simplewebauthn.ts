/** All of `@simplewebauthn/server`, with the hybrids added. Import this in its place. */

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
