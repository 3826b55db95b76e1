/** WebAuthn's JSON forms (Level 3, section 5.1), in which bytes are base64url. */

/** An extension's input. Server libraries often leave these as bytes, so bytes do too. */
export type Binary = string | ArrayBuffer | ArrayBufferView;

/** Base64url. SimpleWebAuthn's types call these bytes, and would not take a `string`. */
// biome-ignore lint/suspicious/noExplicitAny: nothing else is both
type PrfOutput = any;

export interface CredentialDescriptorJSON {
  id: string;
  type: string;
  transports?: string[];
}

export interface PrfInputs {
  first: Binary;
  second?: Binary;
}

export interface ExtensionInputsJSON {
  appid?: string;
  credProps?: boolean;
  credentialProtectionPolicy?: string;
  prf?: { eval?: PrfInputs; evalByCredential?: Record<string, PrfInputs> };
  largeBlob?: { support?: string; read?: boolean; write?: Binary };
}

export interface ExtensionOutputsJSON {
  appid?: boolean;
  credProps?: { rk: boolean };
  prf?: { enabled?: boolean; results?: { first: PrfOutput; second?: PrfOutput } };
  largeBlob?: { supported?: boolean; blob?: string; written?: boolean };
}

export interface CreationOptionsJSON {
  rp: { id?: string; name: string };
  user: { id: string; name: string; displayName: string };
  challenge: string;
  pubKeyCredParams: { type: string; alg: number }[];
  timeout?: number;
  excludeCredentials?: CredentialDescriptorJSON[];
  authenticatorSelection?: {
    authenticatorAttachment?: string;
    residentKey?: string;
    requireResidentKey?: boolean;
    userVerification?: string;
  };
  hints?: string[];
  attestation?: string;
  attestationFormats?: string[];
  extensions?: ExtensionInputsJSON;
}

export interface RequestOptionsJSON {
  challenge: string;
  timeout?: number;
  rpId?: string;
  allowCredentials?: CredentialDescriptorJSON[];
  userVerification?: string;
  hints?: string[];
  extensions?: ExtensionInputsJSON;
}

export type Attachment = "cross-platform" | "platform";

export interface CredentialJSON<Response> {
  id: string;
  rawId: string;
  type: "public-key";
  authenticatorAttachment: Attachment;
  response: Response;
  clientExtensionResults: ExtensionOutputsJSON;
}

export type RegistrationResponseJSON = CredentialJSON<{
  clientDataJSON: string;
  authenticatorData: string;
  attestationObject: string;
  transports: ("usb" | "internal")[];
  /** A SubjectPublicKeyInfo. A hybrid has none. */
  publicKey?: string;
  publicKeyAlgorithm: number;
}>;

export type AuthenticationResponseJSON = CredentialJSON<{
  clientDataJSON: string;
  authenticatorData: string;
  signature: string;
  userHandle?: string;
}>;
