/**
 * Adds the hybrids to an unmodified SimpleWebAuthn.
 *
 * Where a ceremony has a hybrid signature, we verify it, and the library judges the same ceremony
 * with a stand-in's key and signature. All is decoded by the library's own helpers, so that we and
 * it cannot disagree about the bytes.
 */

import { equalBytes } from "@noble/curves/utils.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes } from "@noble/hashes/utils.js";
import type * as Server from "@simplewebauthn/server";
import type * as Helpers from "@simplewebauthn/server/helpers";
import { encode } from "cborg";
import { COSE, COSE_ALG, HYBRIDS, type Hybrid, hybridOf } from "../algorithms.js";
import { HybridKey } from "./hybrid.js";
import { StandIn } from "./stand-in.js";

/** The library's functions that the adapter replaces. */
export type Adapted = Pick<
  typeof Server,
  "generateRegistrationOptions" | "verifyRegistrationResponse" | "verifyAuthenticationResponse"
>;
type Codecs = Pick<
  typeof Helpers,
  | "decodeAttestationObject"
  | "decodeCredentialPublicKey"
  | "isoBase64URL"
  | "parseAuthenticatorData"
>;
type Bytes = Uint8Array<ArrayBuffer>;

/** The COSE identifiers of hybrid-87, hybrid-65 and hybrid-44, for `supportedAlgorithmIDs`. */
export const HYBRID_ALGORITHMS: readonly number[] = Object.freeze(HYBRIDS.map((it) => it.alg));

/** In authenticator data: the RP ID's hash, flags, counter, AAGUID and the ID's length. */
const CREDENTIAL_ID_OFFSET = 32 + 1 + 4 + 16 + 2;

/** A registration of a hybrid credential, whose key is well formed. */
interface Registration {
  hybrid: Hybrid;
  key: HybridKey;
  coseKey: Bytes;
  attestationObject: Bytes;
  format: string;
  statement: Helpers.AttestationStatement;
  authData: Bytes;
  /** Where `coseKey` is in `authData`. */
  keyOffset: number;
}

export function adapt(library: Adapted, codecs: Codecs): Adapted {
  return {
    generateRegistrationOptions: (options) => offer(library, options),
    verifyRegistrationResponse: (options) => register(library, codecs, options),
    verifyAuthenticationResponse: (options) => logIn(library, codecs, options),
  };
}

async function offer(
  library: Adapted,
  options: Server.GenerateRegistrationOptionsOpts,
): Promise<Server.PublicKeyCredentialCreationOptionsJSON> {
  const offered = await library.generateRegistrationOptions(options);
  if (options.supportedAlgorithmIDs === undefined) {
    offered.pubKeyCredParams.unshift(
      ...HYBRID_ALGORITHMS.map((alg) => ({ alg, type: "public-key" as const })),
    );
  }
  return offered;
}

async function register(
  library: Adapted,
  codecs: Codecs,
  options: Server.VerifyRegistrationResponseOpts,
): Promise<Server.VerifiedRegistrationResponse> {
  const registration = readRegistration(codecs, options.response.response.attestationObject);
  if (!registration) {
    return library.verifyRegistrationResponse(options);
  }
  const { hybrid, format, statement } = registration;
  const { supportedAlgorithmIDs: allowed = HYBRID_ALGORITHMS } = options;
  if (!allowed.includes(hybrid.alg)) {
    throw new Error(
      `Unexpected public key alg "${hybrid.alg}", expected one of "${allowed.join(", ")}"`,
    );
  }
  if (format !== "none" && format !== "packed") {
    throw new Error(
      `A ${hybrid.name} key is attested as "packed" or "none", and not as "${format}"`,
    );
  }
  const chain = statement.get("x5c");
  if (format === "packed" && chain === undefined) {
    return registerSelfAttested(library, codecs, options, registration);
  }
  if (format === "packed" && !(Array.isArray(chain) && chain.length > 0)) {
    throw new Error("The attestation statement's x5c holds no certificate");
  }
  // The hybrid has signed nothing here, so no stand-in is needed. The library gets the original
  // bytes, and checks a certificate's signature, its chain and its metadata as for any other key.
  return library.verifyRegistrationResponse({ ...options, supportedAlgorithmIDs: [hybrid.alg] });
}

/** Gives `undefined` if the credential is not a hybrid. */
function readRegistration(codecs: Codecs, encoded: string): Registration | undefined {
  const attestationObject = codecs.isoBase64URL.toBuffer(encoded);
  const decoded = codecs.decodeAttestationObject(attestationObject);
  const authData = decoded.get("authData");
  const { credentialID, credentialPublicKey: coseKey } = codecs.parseAuthenticatorData(authData);
  const hybrid = coseKey && hybridOfKey(codecs, coseKey);
  if (!hybrid || !credentialID) {
    return undefined;
  }
  // The library has decoded the key and encoded it again. What was signed must be the same bytes.
  const keyOffset = CREDENTIAL_ID_OFFSET + credentialID.length;
  if (!equalBytes(authData.subarray(keyOffset, keyOffset + coseKey.length), coseKey)) {
    throw new Error(`The ${hybrid.name} key is not in canonical CBOR`);
  }
  const key = new HybridKey(hybrid, coseKey);
  const [format, statement] = [decoded.get("fmt"), decoded.get("attStmt")];
  return { hybrid, key, coseKey, attestationObject, format, statement, authData, keyOffset };
}

async function registerSelfAttested(
  library: Adapted,
  codecs: Codecs,
  options: Server.VerifyRegistrationResponseOpts,
  { hybrid, key, coseKey, attestationObject, statement, authData, keyOffset }: Registration,
): Promise<Server.VerifiedRegistrationResponse> {
  const signature = statement.get("sig");
  if (statement.get("alg") !== hybrid.alg || !(signature instanceof Uint8Array)) {
    throw new Error(`Self attestation by a ${hybrid.name} key needs its alg and a signature`);
  }
  const fields = { ...options.response.response };
  const clientDataHash = sha256(codecs.isoBase64URL.toBuffer(fields.clientDataJSON));
  const isSigned = key.verifies(concatBytes(authData, clientDataHash), signature);

  const standIn = new StandIn();
  const standInData = concatBytes(
    authData.subarray(0, keyOffset),
    standIn.coseKey(),
    authData.subarray(keyOffset + coseKey.length),
  );
  const attStmt = { alg: COSE.ES256, sig: standIn.sign(concatBytes(standInData, clientDataHash)) };
  const standInObject = encode({ fmt: "packed", attStmt, authData: standInData });
  fields.attestationObject = codecs.isoBase64URL.fromBuffer(new Uint8Array(standInObject));
  const { registrationInfo: info } = await library.verifyRegistrationResponse({
    ...options,
    response: { ...options.response, response: fields },
    supportedAlgorithmIDs: [COSE.ES256],
  });
  if (!isSigned || !info) {
    return { verified: false };
  }
  const credential = { ...info.credential, publicKey: coseKey };
  return { verified: true, registrationInfo: { ...info, credential, attestationObject } };
}

async function logIn(
  library: Adapted,
  codecs: Codecs,
  options: Server.VerifyAuthenticationResponseOpts,
): Promise<Server.VerifiedAuthenticationResponse> {
  // A stored credential may be an ORM's object, whose fields a spread would not copy.
  const { id, counter } = options.credential;
  // Like the library, take the ArrayBuffer or the array of numbers that some databases give.
  const publicKey = new Uint8Array(options.credential.publicKey);
  const hybrid = hybridOfKey(codecs, publicKey);
  if (!hybrid) {
    return library.verifyAuthenticationResponse(options);
  }
  const { isBase64URL, toBuffer, fromBuffer } = codecs.isoBase64URL;
  const fields = { ...options.response.response };
  if (typeof fields.signature !== "string" || !isBase64URL(fields.signature)) {
    throw new Error("Credential response signature was not a base64url string");
  }
  const clientDataHash = sha256(toBuffer(fields.clientDataJSON));
  const message = concatBytes(toBuffer(fields.authenticatorData), clientDataHash);
  const isSigned = new HybridKey(hybrid, publicKey).verifies(message, toBuffer(fields.signature));

  const standIn = new StandIn();
  fields.signature = fromBuffer(standIn.sign(message));
  const result = await library.verifyAuthenticationResponse({
    ...options,
    response: { ...options.response, response: fields },
    credential: { id, publicKey: standIn.coseKey(), counter },
  });
  return { ...result, verified: isSigned && result.verified };
}

function hybridOfKey(codecs: Codecs, coseKey: Bytes): Hybrid | undefined {
  return hybridOf(codecs.decodeCredentialPublicKey(coseKey).get(COSE_ALG));
}
