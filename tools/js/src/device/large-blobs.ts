/** Each credential's entry in the key's one large-blob array (CTAP section 6.10). */

import { createCipheriv, createDecipheriv } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { sha256 } from "@noble/hashes/sha2.js";
import { decode, encode, fromMap, toMap } from "./cbor.js";
import { LARGE_BLOBS, largeBlobs, Status, unless } from "./ctap.js";
import { commandPrefix, type Device, Permission } from "./device.js";

interface Entry {
  ciphertext: Uint8Array;
  nonce: Uint8Array;
  origSize: number;
}

const ENTRY = { ciphertext: 1, nonce: 2, origSize: 3 };
const CHECKSUM_LENGTH = 16;
const TAG_LENGTH = 16;
const NONCE_LENGTH = 12;
/** What a message needs beside a fragment. The whole array fits one fragment. */
const OVERHEAD = 64;

export function readBlob(device: Device, key: Uint8Array): Uint8Array | undefined {
  const compressed = readArray(device)
    .map((entry) => decrypt(key, entry))
    .find(Boolean);
  return compressed && inflateRawSync(compressed);
}

/** Replaces the credential's blob, and says whether there was room. */
export function writeBlob(device: Device, key: Uint8Array, blob: Uint8Array): boolean {
  const others = readArray(device).filter((entry) => !decrypt(key, entry));
  const array = encode([...others, encrypt(key, device.random(NONCE_LENGTH), blob)]);
  const set = Buffer.concat([array, sha256(array).subarray(0, CHECKSUM_LENGTH)]);
  if (set.length > device.core.maxMessageLength - OVERHEAD) {
    return false;
  }
  const token = device.tokenIfPin(Permission.LARGE_BLOB_WRITE);
  const offsetZero = new Uint8Array(4);
  const param = token(commandPrefix(LARGE_BLOBS, 0), offsetZero, sha256(set));
  const write = () => largeBlobs(device.core, { set, offset: 0, length: set.length, ...param });
  return unless(Status.LARGE_BLOB_STORAGE_FULL, write) !== undefined;
}

function readArray({ core }: Device): unknown[] {
  const { config } = largeBlobs(core, { get: core.maxMessageLength - OVERHEAD, offset: 0 });
  return decode(config)[0] as unknown[];
}

function encrypt(key: Uint8Array, nonce: Uint8Array, blob: Uint8Array): unknown {
  const cipher = createCipheriv("aes-256-gcm", key, nonce).setAAD(associatedData(blob.length));
  const parts = [cipher.update(deflateRawSync(blob)), cipher.final(), cipher.getAuthTag()];
  return toMap<Entry>(ENTRY, { ciphertext: Buffer.concat(parts), nonce, origSize: blob.length });
}

/** Gives `undefined` for another credential's entry. */
function decrypt(key: Uint8Array, entry: unknown): Uint8Array | undefined {
  try {
    const { ciphertext, nonce, origSize } = fromMap<Entry>(ENTRY, entry);
    const cipher = createDecipheriv("aes-256-gcm", key, nonce).setAAD(associatedData(origSize));
    cipher.setAuthTag(ciphertext.subarray(-TAG_LENGTH));
    return Buffer.concat([cipher.update(ciphertext.subarray(0, -TAG_LENGTH)), cipher.final()]);
  } catch {
    return undefined;
  }
}

function associatedData(origSize: number): Uint8Array {
  const size = Buffer.alloc(8);
  size.writeBigUInt64LE(BigInt(origSize));
  return Buffer.concat([Buffer.from("blob"), size]);
}
