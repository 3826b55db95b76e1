/** Reads the members of a request, and refuses what a browser's bindings would. */

import { isArrayBuffer } from "node:util/types";
import type { Binary, CredentialDescriptorJSON } from "./json.js";

const TRANSPORTS = ["usb", "nfc", "ble", "smart-card", "hybrid", "internal"];

export function required<T>(value: T | undefined, name: string): T {
  if (value === undefined || value === null) {
    throw new TypeError(`The options have no ${name}.`);
  }
  return value;
}

/** A test may hand over its server's whole answer, or the text of it. */
export function checkIsOptions(options: unknown): void {
  if (typeof options !== "object" || options === null || "publicKey" in options) {
    throw new TypeError('The options are an object: parsed, and not wrapped in "publicKey".');
  }
}

export function text(value: string | undefined, name: string): string {
  if (value === undefined) {
    throw new TypeError(`The options have no ${name}.`);
  }
  return String(value);
}

export function bytes(value: Binary | undefined, name: string): Uint8Array {
  const given = required(value, name);
  if (ArrayBuffer.isView(given)) {
    return new Uint8Array(given.buffer, given.byteOffset, given.byteLength);
  }
  if (isArrayBuffer(given)) {
    return new Uint8Array(given);
  }
  if (typeof given !== "string" || !/^[\w-]*={0,2}$/.test(given) || given.length % 4 === 1) {
    throw new DOMException(`The options' ${name} is not base64url.`, "EncodingError");
  }
  return Buffer.from(given, "base64url");
}

export function base64url(value: Uint8Array): string {
  return Buffer.from(value).toString("base64url");
}

export interface Descriptor {
  id: Uint8Array;
  /** Those that WebAuthn names. With none, a browser tries all. */
  transports: string[];
}

/** The entries of allowCredentials or excludeCredentials, but for those of an unknown type. */
export function descriptors(list: CredentialDescriptorJSON[], name: string): Descriptor[] {
  return list.flatMap((it) => {
    const id = bytes(it.id, `id in ${name}`);
    const transports = TRANSPORTS.filter((known) => it.transports?.includes(known));
    return text(it.type, `type in ${name}`) === "public-key" ? [{ id, transports }] : [];
  });
}
