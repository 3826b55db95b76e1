/** Runs in the page, before its own scripts: puts the test key behind `navigator.credentials`. */

import type { credentialMaker } from "./credential.js";
import type { Answer, Autofill, Call, Installation, Refusal } from "./messages.js";
import type { optionsToJSON } from "./options.js";

type Method = Call["method"];
type Options = CredentialCreationOptions & CredentialRequestOptions;

/** Its source is sent to the page, so it can use nothing from outside itself. */
export function install(
  { binding, autofill, isPlatform }: Installation,
  toJSON: typeof optionsToJSON,
  maker: typeof credentialMaker,
): void {
  // A page that is not a secure context has no WebAuthn, and gets none from us.
  if (!("PublicKeyCredential" in window)) {
    return;
  }
  const makeCredential = maker();
  /** Ends when the request that is under way does. A browser allows one at a time. */
  let pending: AbortController | undefined;

  for (const method of ["create", "get"] as const) {
    const native = CredentialsContainer.prototype[method];
    CredentialsContainer.prototype[method] = new Proxy(native, {
      apply: (target, self, [options]) =>
        options?.publicKey ? request(method, options) : Reflect.apply(target, self, [options]),
    });
  }
  const nativeCapabilities = PublicKeyCredential.getClientCapabilities?.bind(PublicKeyCredential);
  PublicKeyCredential.isConditionalMediationAvailable = async () => true;
  PublicKeyCredential.isUserVerifyingPlatformAuthenticatorAvailable = async () => isPlatform;
  PublicKeyCredential.getClientCapabilities = async () => ({
    ...(await nativeCapabilities?.()),
    conditionalCreate: false,
    conditionalGet: true,
    relatedOrigins: false,
    passkeyPlatformAuthenticator: isPlatform,
    userVerifyingPlatformAuthenticator: isPlatform,
    "extension:credProps": true,
    "extension:largeBlob": true,
    "extension:prf": true,
  });

  // The browser checks their arguments. It then refuses them on a page whose certificate it doubts,
  // such as a test's, where our ceremonies work.
  for (const name of Object.keys(PublicKeyCredential).filter((it) => it.startsWith("signal"))) {
    const native = Reflect.get(PublicKeyCredential, name).bind(PublicKeyCredential);
    Reflect.set(PublicKeyCredential, name, (options: unknown) =>
      native(options).catch((error: Error) => {
        if (error.name !== "NotAllowedError") {
          throw error;
        }
      }),
    );
  }

  async function request(method: Method, options: Options): Promise<PublicKeyCredential> {
    const { publicKey, signal, mediation } = options;
    if (signal === null) {
      throw new TypeError("The signal is null, and not an AbortSignal.");
    }
    const isCrossOrigin = hasForeignAncestor();
    const call = { method, options: toJSON(method, publicKey), origin, isCrossOrigin } as Call;
    signal?.throwIfAborted();
    checkFrame(call);
    if (pending && !pending.signal.aborted) {
      throw new DOMException("A request is already pending.", "OperationError");
    }
    const ended = new AbortController();
    pending = ended;
    const aborted = new Promise<never>((_, reject) => {
      const abort = () => {
        reject(signal?.reason);
        ended.abort();
      };
      signal?.addEventListener("abort", abort, { signal: ended.signal });
    });
    try {
      const run = mediation === "conditional" ? conditional : modal;
      return await Promise.race([aborted, run(call, ended.signal)]);
    } finally {
      ended.abort();
    }
  }

  async function modal(call: Call, ended: AbortSignal): Promise<PublicKeyCredential> {
    // A site that aborts straight after its call is in time to keep the key out of it.
    await Promise.resolve();
    ended.throwIfAborted();
    const { credential, refusal, waitMs } = await send(call);
    if (credential) {
      return makeCredential(credential);
    }
    if (waitMs) {
      await new Promise((resolve) => setTimeout(resolve, waitMs));
    }
    throw toError(refusal);
  }

  /** Waits with no timeout until the test picks a passkey. A pick that fails leaves it waiting. */
  async function conditional(call: Call, ended: AbortSignal): Promise<PublicKeyCredential> {
    const { refusal } = await send({ ...call, checkOnly: true });
    if (refusal) {
      throw toError(refusal);
    }
    if (call.method === "create") {
      throw new DOMException("A security key makes no passkey unasked.", "NotAllowedError");
    }
    ended.throwIfAborted();
    return new Promise((resolve) => {
      const pick: Autofill = async () => {
        const { credential, refusal } = await send(call);
        if (credential) {
          resolve(makeCredential(credential));
        }
        return { refusal };
      };
      Reflect.set(window, autofill, pick);
      ended.addEventListener("abort", () => Reflect.deleteProperty(window, autofill));
    });
  }

  function send(call: Call): Promise<Answer> {
    return Reflect.get(window, binding)(call);
  }

  function toError(refusal: Refusal | undefined): Error {
    const { name, message } = refusal ?? {};
    return name === "TypeError" ? new TypeError(message) : new DOMException(message, name);
  }

  function hasForeignAncestor(): boolean {
    try {
      for (let frame: Window = window; frame !== frame.parent; frame = frame.parent) {
        if (frame.parent.origin !== origin) {
          return true;
        }
      }
      return false;
    } catch {
      // Reading another origin's window throws.
      return true;
    }
  }

  /** Only Chromium lets a script read the permissions policy. */
  function checkFrame({ method, isCrossOrigin }: Call): void {
    const feature = `publickey-credentials-${method}`;
    if (origin === "null") {
      throw new DOMException("This page has an opaque origin.", "NotAllowedError");
    }
    if (Reflect.get(document, "featurePolicy")?.allowsFeature(feature) === false) {
      throw new DOMException(
        `The permissions policy does not allow ${feature} here.`,
        "NotAllowedError",
      );
    }
    if (method === "create" && isCrossOrigin && !navigator.userActivation.isActive) {
      throw new DOMException(
        "A frame from another origin may register only after a click.",
        "NotAllowedError",
      );
    }
  }
}
