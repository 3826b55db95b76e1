/** A relying party's options and checks, for tests of the key. */

import { execFileSync } from "node:child_process";
import { createHash, createPublicKey, verify } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { ml_dsa44, ml_dsa65, ml_dsa87 } from "@noble/post-quantum/ml-dsa.js";
import { expect } from "@playwright/test";
import {
  decodeAttestationObject,
  decodeCredentialPublicKey,
  parseAuthenticatorData,
} from "@simplewebauthn/server/helpers";
import type {
  AuthenticationResponseJSON,
  CreationOptionsJSON,
  RegistrationResponseJSON,
  RequestOptionsJSON,
} from "nestkey/key";

export const RP_ID = "site.test";
export const ORIGIN = `https://${RP_ID}`;
export const PIN = "246810";
export const CHALLENGE = "Y2hhbGxlbmdlLWNoYWxsZW5nZQ";
export const EXPECTED = {
  expectedChallenge: CHALLENGE,
  expectedOrigin: ORIGIN,
  expectedRPID: RP_ID,
};
export const HYBRID_87 = -65687;
export const HYBRIDS = [HYBRID_87, -65665, -65644];
export const ALGORITHMS = [-7, -8, -48, -49, -50, ...HYBRIDS];
export const PASSKEY = { authenticatorSelection: { residentKey: "required" } };

const ML_DSA = new Map([
  [-48, ml_dsa44],
  [-49, ml_dsa65],
  [-50, ml_dsa87],
  [-65644, ml_dsa44],
  [-65665, ml_dsa65],
  [-65687, ml_dsa87],
]);

export const bytes = (base64url: string) => new Uint8Array(Buffer.from(base64url, "base64url"));
export const encoded = (value: string | Uint8Array) => Buffer.from(value).toString("base64url");
export const sha256 = (data: Uint8Array) => createHash("sha256").update(data).digest();
export const listing = (...ids: string[]) => ids.map((id) => ({ id, type: "public-key" }));
export const user = (name: string) => ({ user: { id: encoded(name), name, displayName: name } });

export function testData(name: string) {
  return JSON.parse(readFileSync(new URL(`../../../tests/data/${name}`, import.meta.url), "utf8"));
}

export function creation(alg = -7, more: Partial<CreationOptionsJSON> = {}): CreationOptionsJSON {
  const pubKeyCredParams = [{ type: "public-key", alg }];
  return {
    rp: { id: RP_ID, name: "Site" },
    ...user("ada"),
    challenge: CHALLENGE,
    pubKeyCredParams,
    ...more,
  };
}

export function request(
  ids: string[] = [],
  more: Partial<RequestOptionsJSON> = {},
): RequestOptionsJSON {
  return { rpId: RP_ID, challenge: CHALLENGE, allowCredentials: listing(...ids), ...more };
}

export function authData({ response }: RegistrationResponseJSON | AuthenticationResponseJSON) {
  return parseAuthenticatorData(bytes(response.authenticatorData));
}

export async function expectRefusal(ceremony: Promise<unknown>, name: string, message = /./) {
  const error = await ceremony.then(
    () => undefined,
    (it) => it,
  );
  expect(error).toBeInstanceOf(name === "TypeError" ? TypeError : DOMException);
  expect(error.name).toBe(name);
  expect(error.message).toMatch(message);
}

export function signedData({ response }: RegistrationResponseJSON | AuthenticationResponseJSON) {
  return Buffer.concat([bytes(response.authenticatorData), sha256(bytes(response.clientDataJSON))]);
}

/** The verdict on each part of a signature, by OpenSSL and noble: one, or two for a hybrid. */
export function verdicts(
  made: RegistrationResponseJSON,
  message: Uint8Array,
  signature: Uint8Array,
): boolean[] {
  const alg = made.response.publicKeyAlgorithm;
  const mlDsa = ML_DSA.get(alg);
  if (!mlDsa) {
    const key = Buffer.from(made.response.publicKey ?? "", "base64url");
    return [
      verify(
        alg === -7 ? "sha256" : null,
        message,
        { key, format: "der", type: "spki" },
        signature,
      ),
    ];
  }
  const cose = decodeCredentialPublicKey(authData(made).credentialPublicKey ?? new Uint8Array());
  const publicKey = (cose as unknown as Map<number, Uint8Array>).get(-1) ?? new Uint8Array();
  if (!HYBRIDS.includes(alg)) {
    return [mlDsa.verify(signature, message, publicKey)];
  }
  const [x, y] = [encoded(publicKey.subarray(1, 33)), encoded(publicKey.subarray(33, 65))];
  const point = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const labelled = Buffer.concat([
    Buffer.from(`nestkey-hybrid-v1-P256-ML-DSA-${-alg % 100}`),
    message,
  ]);
  const boundary = signature.length - (mlDsa.lengths.signature ?? 0);
  const [inner, outer] = [signature.subarray(0, boundary), signature.subarray(boundary)];
  return [
    verify("sha256", labelled, point, inner),
    mlDsa.verify(outer, Buffer.concat([labelled, inner]), publicKey.subarray(65)),
  ];
}

export function loginVerdicts(made: RegistrationResponseJSON, login: AuthenticationResponseJSON) {
  return verdicts(made, signedData(login), bytes(login.response.signature));
}

export function statement({ response }: RegistrationResponseJSON) {
  const object = decodeAttestationObject(bytes(response.attestationObject));
  const attStmt = object.get("attStmt");
  return {
    fmt: object.get("fmt"),
    sig: attStmt.get("sig") ?? new Uint8Array(),
    x5c: attStmt.get("x5c"),
  };
}

/** A new root, and a key for the test key to attest with, whose certificate that root issued. */
export function issue(folder: string, unit = "Authenticator Attestation") {
  mkdirSync(folder, { recursive: true });
  const make = (name: string, subject: string, ...more: string[]) => {
    const key = [
      "-newkey",
      "ec",
      "-pkeyopt",
      "ec_paramgen_curve:P-256",
      "-noenc",
      "-keyout",
      `${name}.key`,
    ];
    const options = ["req", "-x509", ...key, "-subj", subject, "-out", `${name}.pem`, ...more];
    execFileSync("openssl", options, { cwd: folder, stdio: "pipe" });
  };
  make("root", "/CN=Root");
  const leaf = [
    "-CA",
    "root.pem",
    "-CAkey",
    "root.key",
    "-addext",
    "basicConstraints=critical,CA:FALSE",
  ];
  make("leaf", `/C=CH/O=Maker/OU=${unit}/CN=Key`, ...leaf);
  const read = (name: string) => readFileSync(`${folder}/${name}`, "utf8");
  return { root: read("root.pem"), certificate: read("leaf.pem"), privateKey: read("leaf.key") };
}
