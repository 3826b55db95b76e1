/** The browser's part in a registration (WebAuthn section 5.1.3). */

import { COSE } from "../algorithms.js";
import { definedOnly, encode } from "../device/cbor.js";
import type { Core } from "../device/core.js";
import * as ctap from "../device/ctap.js";
import { Permission } from "../device/device.js";
import {
  AAGUID_OFFSET,
  attestedCredential,
  extensionOutput,
  ID_LENGTH_OFFSET,
} from "./auth-data.js";
import {
  type Ceremony,
  credentialJSON,
  notAllowed,
  notSupported,
  type Setting,
  transportOf,
  verifyUser,
} from "./ceremony.js";
import { firstHeld, probe } from "./credentials.js";
import { type Forgery, falseAuthData, forge, isAboutHalves, ScriptError } from "./faults.js";
import { base64url, bytes, checkIsOptions, descriptors, required, text } from "./fields.js";
import type { CreationOptionsJSON, RegistrationResponseJSON } from "./json.js";
import { type Caller, checkRpId, collectClientData } from "./origin.js";
import { hmacSecretInput, prfResults, saltsOf } from "./prf.js";

const RS256 = -257;
const MAX_USER_ID_LENGTH = 64;
/** The key keeps no more than 64 bytes of a name. */
const MAX_NAME_CHARACTERS = 64;
const CRED_PROTECT = new Map<string | undefined, number>([
  ["userVerificationOptional", 1],
  ["userVerificationOptionalWithCredentialIDList", 2],
  ["userVerificationRequired", 3],
]);

interface AttestationObject {
  fmt: string;
  attStmt: Map<string, unknown>;
  authData: Uint8Array;
}

type Request = ReturnType<typeof read>;

export function prepareCreate(
  options: CreationOptionsJSON,
  caller: Caller,
): Ceremony<RegistrationResponseJSON> {
  const request = read(options, caller);
  return (setting) => run(request, setting);
}

function read(options: CreationOptionsJSON, caller: Caller) {
  checkIsOptions(options);
  const clientData = collectClientData("webauthn.create", options.challenge, caller);
  const name = shortened(text(required(options.rp, "rp").name, "rp.name"));
  const user = readUser(required(options.user, "user"));
  const excluded = descriptors(options.excludeCredentials ?? [], "excludeCredentials");
  const rp = { id: checkRpId(options.rp.id, caller), name };
  const pubKeyCredParams = readAlgorithms(required(options.pubKeyCredParams, "pubKeyCredParams"));
  const extensions = options.extensions ?? {};
  const { prf, largeBlob } = extensions;
  if (typeof extensions.appid === "string") {
    throw notSupported("appid is for logins only.");
  }
  if (prf?.evalByCredential) {
    throw notSupported("prf.evalByCredential is for logins only.");
  }
  if (largeBlob?.read !== undefined || largeBlob?.write !== undefined) {
    throw notSupported("largeBlob.read and largeBlob.write are for logins only.");
  }
  const selection = options.authenticatorSelection ?? {};
  return {
    clientData,
    rp,
    user,
    pubKeyCredParams,
    excluded: excluded.map((it) => it.id),
    selection,
    extensions,
    salts: saltsOf(prf?.eval),
    rk: wantsPasskey(selection),
    wantsAttestation: ["direct", "indirect", "enterprise"].includes(options.attestation ?? "none"),
  };
}

function run(request: Request, { device, attachment, fault }: Setting): RegistrationResponseJSON {
  const { clientData, rp, selection, extensions, salts, rk } = request;
  const wanted = selection.authenticatorAttachment;
  if ((wanted === "platform" || wanted === "cross-platform") && wanted !== attachment) {
    throw notAllowed(`Only a ${wanted} authenticator will do: open the key with that attachment.`);
  }
  if (extensions.largeBlob?.support === "required" && !rk) {
    throw notAllowed("Only a passkey can have a large blob: ask for a resident key.");
  }
  const needsIt = rk || !device.makeCredUvNotRqd || salts !== undefined;
  const permissions = Permission.MAKE_CREDENTIAL | Permission.GET_ASSERTION;
  const token = verifyUser(
    device,
    { requirement: selection.userVerification, needsIt },
    permissions,
    rp.id,
  );
  const held = firstHeld(request.excluded, (id) => probe(device, token, rp.id, id));
  const { largeBlobKey, ...made } = ctap.makeCredential(device.core, {
    clientDataHash: clientData.hash,
    rp,
    user: request.user,
    pubKeyCredParams: request.pubKeyCredParams,
    excludeList: held && [ctap.descriptor(ctap.credentialIdOf(held))],
    extensions: definedOnly({
      credProtect: CRED_PROTECT.get(extensions.credentialProtectionPolicy),
      "hmac-secret": extensions.prf ? true : undefined,
      "hmac-secret-mc": salts && hmacSecretInput(device, salts),
      largeBlobKey: extensions.largeBlob && rk ? true : undefined,
    }),
    options: { rk },
    ...token(clientData.hash),
  });

  const { id, alg, spki } = attestedCredential(made.authData);
  const honest = request.wantsAttestation ? made : anonymous(made.authData);
  const attestation = fault ? falsify(device.core, fault, honest, clientData.hash) : honest;
  const response: RegistrationResponseJSON["response"] = {
    clientDataJSON: clientData.json,
    authenticatorData: base64url(attestation.authData),
    attestationObject: base64url(encode(attestation)),
    transports: [transportOf(attachment)],
    ...(spki && { publicKey: base64url(spki) }),
    publicKeyAlgorithm: alg,
  };
  const secrets = extensionOutput(made.authData, "hmac-secret-mc");
  return credentialJSON(id, attachment, response, {
    ...(extensions.credProps && { credProps: { rk } }),
    ...(extensions.largeBlob && { largeBlob: { supported: largeBlobKey !== undefined } }),
    ...(extensions.prf && { prf: { enabled: true, ...prfResults(device, secrets) } }),
  });
}

function readUser(user: CreationOptionsJSON["user"]): object {
  const id = bytes(user.id, "user.id");
  if (id.length < 1 || id.length > MAX_USER_ID_LENGTH) {
    throw new TypeError(`user.id must be 1 to ${MAX_USER_ID_LENGTH} bytes long.`);
  }
  const name = shortened(text(user.name, "user.name"));
  return { id, name, displayName: shortened(text(user.displayName, "user.displayName")) };
}

function shortened(name: string): string {
  return [...name].slice(0, MAX_NAME_CHARACTERS).join("");
}

function readAlgorithms(params: CreationOptionsJSON["pubKeyCredParams"]): object[] {
  const usable = params.filter((it) => text(it.type, "type in pubKeyCredParams") === "public-key");
  if (params.length > 0 && usable.length === 0) {
    throw notSupported('No entry of pubKeyCredParams has the type "public-key".');
  }
  const algs = usable.map((it) => Number(required(it.alg, "alg in pubKeyCredParams")) | 0);
  return (algs.length > 0 ? algs : [COSE.ES256, RS256]).map((alg) => ({ alg, type: "public-key" }));
}

function wantsPasskey({
  residentKey,
  requireResidentKey,
}: NonNullable<CreationOptionsJSON["authenticatorSelection"]>): boolean {
  if (residentKey === "required" || residentKey === "preferred") {
    return true;
  }
  return residentKey !== "discouraged" && Boolean(requireResidentKey);
}

/** Without what names the model of key, for a relying party that did not ask for attestation. */
function anonymous(authData: Uint8Array): AttestationObject {
  const blanked = authData.slice().fill(0, AAGUID_OFFSET, ID_LENGTH_OFFSET);
  return { fmt: "none", attStmt: new Map(), authData: blanked };
}

function falsify(
  core: Core,
  fault: Forgery,
  honest: AttestationObject,
  clientDataHash: Uint8Array,
): AttestationObject {
  if (fault === "counter-goes-back") {
    throw new ScriptError(fault, "a login");
  }
  if (honest.fmt === "none" && !isAboutHalves(fault)) {
    return { ...honest, authData: falseAuthData(fault, honest.authData) };
  }
  if (honest.fmt === "none" || honest.attStmt.has("x5c")) {
    throw new ScriptError(fault, "a login, or a registration with self attestation");
  }
  const { id } = attestedCredential(honest.authData);
  const { authData, signature } = forge(core, fault, { id, clientDataHash }, honest.authData);
  return { ...honest, authData, attStmt: new Map(honest.attStmt).set("sig", signature) };
}
