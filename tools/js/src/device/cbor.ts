/** CTAP's canonical CBOR, with names in place of its numbered members. */

import { decodeFirst, encode } from "cborg";

export { encode };

/** The label that each member of a map has on the wire. */
export type Labels<T> = { readonly [Name in keyof T]-?: number | string };

/** A map of those members that are defined, for `encode`. */
export function toMap<T extends object>(labels: Labels<T>, members: T): Map<unknown, unknown> {
  const defined = Object.entries(members).filter(([, value]) => value !== undefined);
  return new Map(defined.map(([name, value]) => [labels[name as keyof T], value]));
}

/** The members of a decoded map. It comes from our own key, so their types are not checked. */
export function fromMap<T>(labels: Labels<T>, map: unknown): T {
  const members = Object.entries(labels).map(([name, label]) => [
    name,
    (map as Map<unknown, unknown> | undefined)?.get(label),
  ]);
  return Object.fromEntries(members);
}

/** The first item, and the bytes after it. */
export function decode(bytes: Uint8Array): [unknown, Uint8Array] {
  return decodeFirst(bytes, { useMaps: true });
}

/** A map with text labels, without those that have no value, or `undefined` if that is all. */
export function definedOnly(members: Record<string, unknown>): object | undefined {
  const defined = Object.entries(members).filter(([, value]) => value !== undefined);
  return defined.length > 0 ? Object.fromEntries(defined) : undefined;
}
