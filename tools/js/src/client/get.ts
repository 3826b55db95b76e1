/** The browser's part in a login (WebAuthn section 5.1.4). */

import { definedOnly } from "../device/cbor.js";
import * as ctap from "../device/ctap.js";
import { type Device, Permission } from "../device/device.js";
import { readBlob, writeBlob } from "../device/large-blobs.js";
import { extensionOutput } from "./auth-data.js";
import {
  type Ceremony,
  credentialJSON,
  notAllowed,
  notSupported,
  type Setting,
  transportOf,
  verifyUser,
} from "./ceremony.js";
import { firstHeld, listPasskeys, type Passkey } from "./credentials.js";
import { forge } from "./faults.js";
import { base64url, bytes, checkIsOptions, type Descriptor, descriptors } from "./fields.js";
import type {
  AuthenticationResponseJSON,
  ExtensionOutputsJSON,
  RequestOptionsJSON,
} from "./json.js";
import { type Caller, checkRpId, collectClientData } from "./origin.js";
import { hmacSecretInput, prfResults, saltsByCredential, saltsOf } from "./prf.js";

type Request = ReturnType<typeof read>;

export function prepareGet(
  options: RequestOptionsJSON,
  caller: Caller,
): Ceremony<AuthenticationResponseJSON> {
  const request = read(options, caller);
  return (setting) => run(request, setting);
}

function read(options: RequestOptionsJSON, caller: Caller) {
  checkIsOptions(options);
  const clientData = collectClientData("webauthn.get", options.challenge, caller);
  const listed = options.allowCredentials ?? [];
  const allowed = descriptors(listed, "allowCredentials");
  const ids = allowed.map((it) => it.id);
  const rpId = checkRpId(options.rpId, caller);
  const { appid, credProps, prf, largeBlob } = options.extensions ?? {};
  if (credProps) {
    throw notSupported("credProps is for registrations only.");
  }
  const write =
    largeBlob?.write === undefined ? undefined : bytes(largeBlob.write, "largeBlob.write");
  if (largeBlob?.support !== undefined) {
    throw notSupported("largeBlob.support is for registrations only.");
  }
  if (write && (largeBlob?.read !== undefined || listed.length !== 1)) {
    throw notSupported("largeBlob.write needs exactly one allowed credential, and no read.");
  }
  return {
    clientData,
    rpId,
    /** With `undefined`, any passkey will do. */
    allowed: listed.length > 0 ? allowed : undefined,
    requirement: options.userVerification,
    prf: prf && { salts: saltsOf(prf.eval), byCredential: saltsByCredential(prf, ids) },
    hasAppId: typeof appid === "string",
    largeBlob: largeBlob && { read: largeBlob.read, write },
  };
}

function run(
  request: Request,
  { device, attachment, choice, fault }: Setting,
): AuthenticationResponseJSON {
  const { clientData, rpId, requirement, prf, largeBlob } = request;
  const allowed = request.allowed && reachable(request.allowed, transportOf(attachment));
  const ids = choice ? chosenIds(device, rpId, allowed, choice) : allowed;
  // PRF's outputs differ with and without the PIN, and WebAuthn has only the first kind. A browser
  // also takes the PIN to show a list of passkeys.
  const needsIt = prf !== undefined || !request.allowed;
  const token = verifyUser(device, { requirement, needsIt }, Permission.GET_ASSERTION, rpId);
  const logIn = (id?: Uint8Array) => {
    const salts = (id && prf?.byCredential.get(base64url(id))) ?? prf?.salts;
    return ctap.getAssertion(device.core, {
      rpId,
      clientDataHash: clientData.hash,
      allowList: id && [ctap.descriptor(id)],
      extensions: definedOnly({
        "hmac-secret": salts && hmacSecretInput(device, salts),
        largeBlobKey: largeBlob ? true : undefined,
      }),
      ...token(clientData.hash),
    });
  };
  const assertion = ids ? firstHeld(ids, logIn) : logIn();
  if (!assertion) {
    throw new ctap.CtapError(ctap.Status.NO_CREDENTIALS);
  }

  const id = ctap.credentialIdOf(assertion);
  const userHandle = ctap.userOf(assertion).id;
  const { authData, signature } = fault
    ? forge(device.core, fault, { id, clientDataHash: clientData.hash }, assertion.authData)
    : assertion;
  const response = {
    clientDataJSON: clientData.json,
    authenticatorData: base64url(authData),
    signature: base64url(signature),
    ...(userHandle && { userHandle: base64url(userHandle) }),
  };
  return credentialJSON(id, attachment, response, {
    // No credential of this key was made by U2F's old API.
    ...(request.hasAppId && { appid: false }),
    ...(largeBlob && { largeBlob: useBlob(device, assertion.largeBlobKey, largeBlob) }),
    ...(prf && { prf: prfResults(device, extensionOutput(authData, "hmac-secret")) }),
  });
}

/** A browser asks a key only for credentials that are listed with its transport, or with none. */
function reachable(allowed: Descriptor[], transport: string): Uint8Array[] {
  const fit = allowed.filter(
    (it) => it.transports.length === 0 || it.transports.includes(transport),
  );
  if (fit.length === 0 && allowed.length > 0) {
    throw notAllowed(`No entry of allowCredentials has this key's transport, "${transport}".`);
  }
  return fit.map((it) => it.id);
}

/** The credentials that the user picks, of those that the relying party allows. */
function chosenIds(
  device: Device,
  rpId: string,
  allowed: Uint8Array[] | undefined,
  choice: Partial<Passkey>,
): Uint8Array[] {
  const { credentialId, userHandle, userName } = choice;
  if (userName !== undefined && !device.hasPin) {
    throw notAllowed("A key with no PIN shows no user names: choose by userHandle.");
  }
  const passkeys = () =>
    listPasskeys(device, rpId)
      .filter((it) => (userHandle ?? it.userHandle) === it.userHandle)
      .filter((it) => (userName ?? it.userName) === it.userName)
      .map((it) => it.credentialId);
  const listed = allowed?.map(base64url);
  // A credential that is not a passkey has no user, and is found only if it is listed.
  const held = listed && userHandle === undefined && userName === undefined ? listed : passkeys();
  const chosen = held.filter((id) => (credentialId ?? id) === id && (listed?.includes(id) ?? true));
  if (chosen.length === 0) {
    throw notAllowed(
      `No credential fits both the request and the choice ${JSON.stringify(choice)}.`,
    );
  }
  return chosen.map((id) => bytes(id, "credentialId"));
}

function useBlob(
  device: Device,
  key: Uint8Array | undefined,
  { read, write }: NonNullable<Request["largeBlob"]>,
): ExtensionOutputsJSON["largeBlob"] {
  if (write) {
    return { written: key !== undefined && writeBlob(device, key, write) };
  }
  const blob = read && key && readBlob(device, key);
  return blob ? { blob: base64url(blob) } : {};
}
