/** What registration and login share. */

import { type Device, NO_TOKEN, type Token } from "../device/device.js";
import type { Passkey } from "./credentials.js";
import type { Forgery } from "./faults.js";
import { base64url } from "./fields.js";
import type { Attachment, CredentialJSON, ExtensionOutputsJSON } from "./json.js";

/** What a ceremony runs with, once its options have passed a browser's checks. */
export interface Setting {
  device: Device;
  attachment: Attachment;
  choice: Partial<Passkey> | undefined;
  fault: Forgery | undefined;
}

export type Ceremony<Result> = (setting: Setting) => Result;

/**
 * Enters the PIN if the relying party asks for that, or if the key has one and this ceremony
 * `needsIt`, whatever the relying party says.
 */
export function verifyUser(
  device: Device,
  { requirement, needsIt }: { requirement: string | undefined; needsIt: boolean },
  permissions: number,
  rpId: string,
): Token {
  const isWanted = device.hasPin && (requirement !== "discouraged" || needsIt);
  const verifies = requirement === "required" || device.alwaysUv || isWanted;
  return verifies ? device.token(permissions, rpId) : NO_TOKEN;
}

export function credentialJSON<Response>(
  rawId: Uint8Array,
  authenticatorAttachment: Attachment,
  response: Response,
  clientExtensionResults: ExtensionOutputsJSON,
): CredentialJSON<Response> {
  const id = base64url(rawId);
  return {
    id,
    rawId: id,
    type: "public-key",
    authenticatorAttachment,
    response,
    clientExtensionResults,
  };
}

export function transportOf(attachment: Attachment): "usb" | "internal" {
  return attachment === "platform" ? "internal" : "usb";
}

export function notSupported(message: string): DOMException {
  return new DOMException(message, "NotSupportedError");
}

export function notAllowed(message: string): DOMException {
  return new DOMException(message, "NotAllowedError");
}
