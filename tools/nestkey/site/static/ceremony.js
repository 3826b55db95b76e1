// WebAuthn ceremonies between the site's API and the browser. Nothing here touches the page.

const PRF_INPUT = new TextEncoder().encode("nestkey site secret");

/** A failure with a message for the visitor, and the site's verdicts if it got that far. */
export class Refusal extends Error {
  constructor(message, report) {
    super(message);
    this.report = report;
  }
}

export async function api(path, body) {
  const request = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Refusal("The site does not answer. Is “nestkey site” still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error, answer.report);
  return answer;
}

/** Runs "register", "upgrade" or "login", and gives the site's answer with what the page saw. */
export async function ceremony(kind, request, withPrf) {
  if (!window.PublicKeyCredential?.parseCreationOptionsFromJSON) {
    throw new Refusal("This browser lacks the WebAuthn functions that the site needs.");
  }
  const creating = kind !== "login";
  const options = (await api(`${kind}/begin`, request)).publicKey;
  const publicKey = creating
    ? PublicKeyCredential.parseCreationOptionsFromJSON(options)
    : PublicKeyCredential.parseRequestOptionsFromJSON(options);
  if (withPrf) publicKey.extensions = { prf: creating ? {} : { eval: { first: PRF_INPUT } } };

  const started = performance.now();
  const signal = AbortSignal.timeout(options.timeout);
  const credential = await navigator.credentials[creating ? "create" : "get"]({ publicKey, signal })
    .catch((error) => {
      throw new Refusal(creating ? whyNotCreated(error, request.algorithm) : whyNoLogin(error));
    });
  const browserMs = performance.now() - started;

  // The extension results hold the PRF's secret, which is not for the server.
  const json = { ...credential.toJSON(), clientExtensionResults: {} };
  const prf = withPrf && (await describePrf(credential.getClientExtensionResults().prf, creating));
  const seen = ({ report }) => {
    // A login holds no public key. With it, “nestkey inspect” can verify the file on its own.
    if (!creating && report) json.attestedCredentialData = report.attested_credential_data;
    return { kind, browserMs, json, prf };
  };
  const answer = await api(`${kind}/finish`, json).catch((refusal) => {
    // A response that the site refuses is the one most worth inspecting.
    throw Object.assign(refusal, seen(refusal));
  });
  return { ...answer, ...seen(answer) };
}

function whyNotCreated(error, algorithm) {
  if (error.name === "InvalidStateError") return `This key holds the account’s ${algorithm} credential already.`;
  const wanted = algorithm === "best" ? "any of the site’s algorithms" : algorithm;
  if (error.name === "NotSupportedError") return `This browser or key cannot do ${wanted}.`;
  if (/Firefox\//.test(navigator.userAgent) && /^(ML-DSA|hybrid)/.test(algorithm)) {
    return `Firefox cannot do ${algorithm}: it drops algorithms that it does not know. Try “Best available”, or Chromium.`;
  }
  // To keep sites from probing keys, a browser tells only its user that a key is unsuitable.
  const hint = error.name === "NotAllowedError" && algorithm !== "best"
    ? " If the browser said that your key cannot be used here, try “Best available”."
    : "";
  return `No credential was made: ${cause(error)}.${hint}`;
}

function whyNoLogin(error) {
  const hint = error.name === "NotAllowedError" ? " The key must be the one that was registered." : "";
  return `No login: ${cause(error)}.${hint}`;
}

function cause(error) {
  if (error.name === "TimeoutError") return "no security key was plugged in and touched in time";
  if (["NotAllowedError", "AbortError"].includes(error.name)) {
    return "the request was cancelled, or no security key answered";
  }
  return `the browser failed with ${error.name}`;
}

async function describePrf(prf, creating) {
  if (creating) return prf?.enabled ? "enabled" : "not available";
  if (!prf?.results?.first) return "not available";
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", prf.results.first));
  return Array.from(digest.slice(0, 6), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
