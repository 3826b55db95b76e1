/** The key's eight signature algorithms, and the hybrids' format (docs/hybrid-format.md). */

import { ml_dsa44, ml_dsa65, ml_dsa87 } from "@noble/post-quantum/ml-dsa.js";

/** The label of the algorithm in a COSE key. */
export const COSE_ALG = 3;

/** COSE identifiers. */
export const COSE = {
  ES256: -7,
  Ed25519: -8,
  "ML-DSA-44": -48,
  "ML-DSA-65": -49,
  "ML-DSA-87": -50,
  "hybrid-44": -65644,
  "hybrid-65": -65665,
  "hybrid-87": -65687,
} as const;

/** The name of one of the key's algorithms. */
export type AlgorithmName = keyof typeof COSE;

export interface Hybrid {
  name: AlgorithmName;
  alg: number;
  /** What both halves sign before the message. */
  label: Uint8Array;
  mlDsa: typeof ml_dsa44;
}

/** Strongest first. */
export const HYBRIDS: readonly Hybrid[] = [
  hybrid(87, ml_dsa87),
  hybrid(65, ml_dsa65),
  hybrid(44, ml_dsa44),
];

function hybrid(level: 44 | 65 | 87, mlDsa: Hybrid["mlDsa"]): Hybrid {
  const name = `hybrid-${level}` as const;
  const label = new TextEncoder().encode(`nestkey-hybrid-v1-P256-ML-DSA-${level}`);
  return { name, alg: COSE[name], label, mlDsa };
}

export function hybridOf(alg: unknown): Hybrid | undefined {
  return HYBRIDS.find((it) => it.alg === alg);
}

/** Cuts a hybrid signature where its ECDSA half says that it ends. Nothing is checked. */
export function splitHalves(signature: Uint8Array): { inner: Uint8Array; outer: Uint8Array } {
  const boundary = 2 + (signature[1] ?? 0);
  return { inner: signature.slice(0, boundary), outer: signature.slice(boundary) };
}
