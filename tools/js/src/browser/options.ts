/** Runs in the page: turns the options that a site passes into their JSON form. */

/**
 * Bytes must be bytes, as in a browser, so that a site which passes its JSON straight on fails here
 * too. The members that the key does not know are left out.
 *
 * Its source is sent to the page, so it can use nothing from outside itself.
 */
export function optionsToJSON(
  options: Partial<PublicKeyCredentialCreationOptions & PublicKeyCredentialRequestOptions>,
): unknown {
  function encode(source: BufferSource | undefined, name: string): string | undefined {
    if (source === undefined) {
      return undefined;
    }
    // It may come from another frame, whose ArrayBuffer is another class.
    const isBuffer = Object.prototype.toString.call(source) === "[object ArrayBuffer]";
    if (!isBuffer && !ArrayBuffer.isView(source)) {
      throw new TypeError(`The options' ${name} is not an ArrayBuffer or a view of one.`);
    }
    const bytes = ArrayBuffer.isView(source)
      ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
      : new Uint8Array(source);
    const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  }

  function list(descriptors: PublicKeyCredentialDescriptor[] | undefined, name: string): unknown {
    if (descriptors === undefined) {
      return undefined;
    }
    return [...descriptors].map(({ type, id }) => ({ type, id: encode(id, `id in ${name}`) }));
  }

  function prfInputs({ first, second }: AuthenticationExtensionsPRFValues): unknown {
    return { first: encode(first, "prf input"), second: encode(second, "prf input") };
  }

  const { rp, user, rpId, timeout, attestation, userVerification } = options;
  const { pubKeyCredParams, authenticatorSelection } = options;
  const { prf, largeBlob, credProps, credentialProtectionPolicy } = options.extensions ?? {};
  const byCredential = Object.entries(prf?.evalByCredential ?? {});
  const json = {
    ...{
      rp,
      rpId,
      timeout,
      attestation,
      userVerification,
      pubKeyCredParams,
      authenticatorSelection,
    },
    challenge: encode(options.challenge, "challenge"),
    user: user && {
      name: user.name,
      displayName: user.displayName,
      id: encode(user.id, "user.id"),
    },
    allowCredentials: list(options.allowCredentials, "allowCredentials"),
    excludeCredentials: list(options.excludeCredentials, "excludeCredentials"),
    extensions: {
      credProps,
      credentialProtectionPolicy,
      largeBlob: largeBlob && { ...largeBlob, write: encode(largeBlob.write, "largeBlob.write") },
      prf: prf && {
        eval: prf.eval && prfInputs(prf.eval),
        evalByCredential:
          prf.evalByCredential &&
          Object.fromEntries(byCredential.map(([id, inputs]) => [id, prfInputs(inputs)])),
      },
    },
  };
  // A copy, since the site may change its options as soon as its call returns.
  return JSON.parse(JSON.stringify(json));
}
