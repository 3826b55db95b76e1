/** Reads the members of a request, and refuses what a browser's bindings would. */

import { isArrayBuffer } from "node:util/types";
import type { Binary, CredentialDescriptorJSON } from "./json.js";

export function required<T>(value: T | undefined, name: string): T {
  if (value === undefined || value === null) {
    throw new TypeError(`The options have no ${name}.`);
  }
  return value;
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

/** The IDs in allowCredentials or excludeCredentials, but for those of an unknown type. */
export function credentialIds(list: CredentialDescriptorJSON[], name: string): Uint8Array[] {
  return list.flatMap((it) => {
    const id = bytes(it.id, `id in ${name}`);
    return text(it.type, `type in ${name}`) === "public-key" ? [id] : [];
  });
}
