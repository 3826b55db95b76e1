/** The owner's settings, which are vendor subcommands of authenticatorConfig (docs/protocol.md). */

import { createPrivateKey, X509Certificate } from "node:crypto";
import { type AlgorithmName, COSE } from "../algorithms.js";
import { encode, toMap } from "./cbor.js";
import { CONFIG, config } from "./ctap.js";
import { commandPrefix, type Device, Permission } from "./device.js";

/**
 * How the key attests a new credential: with the credential itself, not at all, with a new
 * self-signed certificate each time, or with a P-256 certificate and its key, both in PEM.
 */
export type Attestation =
  | "self"
  | "none"
  | "generated"
  | { certificate: string | Uint8Array; privateKey: string | Uint8Array };

interface Setting {
  vendorCommandId: bigint;
  value: unknown;
  certificate?: Uint8Array;
  privateKey?: Uint8Array;
}

const SETTING = { vendorCommandId: 1, value: 2, certificate: 3, privateKey: 4 };
const VENDOR_PROTOTYPE = 0xff;
const ALGORITHMS = 0x3b7a_91c4_e25d_6f08n;
const ATTESTATION = 0x5c19_e8a7_403b_d2f6n;

export function setAlgorithms(device: Device, names: readonly AlgorithmName[]): void {
  const isKnown = (name: string) => Object.hasOwn(COSE, name);
  if (!Array.isArray(names as unknown) || names.length === 0 || !names.every(isKnown)) {
    throw new TypeError(
      `The algorithms are a list of one or more of ${Object.keys(COSE).join(", ")}.`,
    );
  }
  set(device, { vendorCommandId: ALGORITHMS, value: names.map((name) => COSE[name]) });
}

export function setAttestation(device: Device, attestation: Attestation): void {
  if (typeof attestation === "string") {
    if (!["self", "none", "generated"].includes(attestation)) {
      throw new TypeError('The attestation is "self", "none", "generated" or a certificate.');
    }
    set(device, { vendorCommandId: ATTESTATION, value: attestation });
    return;
  }
  const certificate = new X509Certificate(attestation.certificate);
  const key = createPrivateKey(Buffer.from(attestation.privateKey));
  if (key.asymmetricKeyDetails?.namedCurve !== "prime256v1" || !certificate.checkPrivateKey(key)) {
    throw new TypeError("The attestation's private key must be on P-256, and the certificate's.");
  }
  set(device, {
    vendorCommandId: ATTESTATION,
    value: "certificate",
    certificate: certificate.raw,
    privateKey: Buffer.from(key.export({ format: "jwk" }).d ?? "", "base64url"),
  });
}

function set(device: Device, setting: Setting): void {
  const subCommandParams = toMap<Setting>(SETTING, setting);
  const token = device.tokenIfPin(Permission.CONFIG);
  const param = token(commandPrefix(CONFIG, VENDOR_PROTOTYPE), encode(subCommandParams));
  config(device.core, { subCommand: VENDOR_PROTOTYPE, subCommandParams, ...param });
}
