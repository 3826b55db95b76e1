/** Runs in the page: turns JSON into objects that pass for the browser's own. */

import type { Answer } from "./messages.js";

export type MakeCredential = (json: NonNullable<Answer["credential"]>) => PublicKeyCredential;

/**
 * The objects have the browser's prototypes and no properties of their own. Each getter and method
 * of those prototypes answers for our objects, and passes any other on.
 *
 * Its source is sent to the page, so it can use nothing from outside itself.
 */
export function credentialMaker(): MakeCredential {
  const members = new WeakMap<object, Record<string, unknown>>();
  const prototypes = [
    Credential,
    PublicKeyCredential,
    AuthenticatorResponse,
    AuthenticatorAttestationResponse,
    AuthenticatorAssertionResponse,
  ].map((it) => it.prototype);

  for (const prototype of prototypes) {
    for (const [name, original] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      const native = original.get ?? original.value;
      if (name === "constructor" || typeof native !== "function") {
        continue;
      }
      const replacement = new Proxy(native, {
        apply(target, self, parameters) {
          const ours = members.get(self);
          if (!ours) {
            return Reflect.apply(target, self, parameters);
          }
          const member = ours[name];
          return typeof member === "function" ? member() : member;
        },
      });
      Object.defineProperty(prototype, name, { [original.get ? "get" : "value"]: replacement });
    }
  }

  function make<T extends object>(prototype: T, values: Record<string, unknown>): T {
    const made = Object.create(prototype);
    members.set(made, values);
    return made;
  }

  function buffer(base64url: string): ArrayBuffer {
    const binary = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
    return Uint8Array.from(binary, (it) => it.charCodeAt(0)).buffer;
  }

  function makeResponse(json: Parameters<MakeCredential>[0]["response"]): AuthenticatorResponse {
    const clientDataJSON = buffer(json.clientDataJSON);
    if ("signature" in json) {
      return make(AuthenticatorAssertionResponse.prototype, {
        clientDataJSON,
        authenticatorData: buffer(json.authenticatorData),
        signature: buffer(json.signature),
        userHandle: json.userHandle ? buffer(json.userHandle) : null,
      });
    }
    return make(AuthenticatorAttestationResponse.prototype, {
      clientDataJSON,
      attestationObject: buffer(json.attestationObject),
      getAuthenticatorData: () => buffer(json.authenticatorData),
      getPublicKey: () => (json.publicKey ? buffer(json.publicKey) : null),
      getPublicKeyAlgorithm: () => json.publicKeyAlgorithm,
      getTransports: () => [...json.transports],
    });
  }

  return (json) =>
    make(PublicKeyCredential.prototype, {
      id: json.id,
      type: json.type,
      rawId: buffer(json.rawId),
      authenticatorAttachment: json.authenticatorAttachment,
      response: makeResponse(json.response),
      toJSON: () => structuredClone(json),
      getClientExtensionResults: () =>
        JSON.parse(JSON.stringify(json.clientExtensionResults), (name, value) =>
          ["first", "second", "blob"].includes(name) ? buffer(value) : value,
        ),
    });
}
