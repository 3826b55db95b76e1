/** Who asks for a ceremony: the RP ID that an origin may claim, and its client data. */

import { isIP } from "node:net";
import { sha256 } from "@noble/hashes/sha2.js";
import { getDomain } from "tldts";
import { base64url, bytes } from "./fields.js";

export interface Caller {
  origin: string;
  /** The top page's origin, for a frame that has an ancestor from another origin. */
  topOrigin?: string;
}

export interface ClientData {
  json: string;
  hash: Uint8Array;
}

/** The RP ID, which is the origin's domain or a parent of it below the public suffix. */
export function checkRpId(claimed: string | undefined, { origin }: Caller): string {
  const { protocol, hostname } = parse(origin);
  const isLocal = /(^|\.)localhost$/.test(hostname);
  if (isIP(hostname) || hostname.startsWith("[")) {
    throw new DOMException(`${hostname} is not a domain. Try localhost.`, "SecurityError");
  }
  if (protocol !== "https:" && !(protocol === "http:" && isLocal)) {
    throw new DOMException(`${origin} is neither HTTPS nor localhost.`, "SecurityError");
  }
  const rpId = claimed ?? hostname;
  const isParent = hostname.endsWith(`.${rpId}`);
  const site = getDomain(hostname, { allowPrivateDomains: true });
  if (rpId !== hostname && !(isParent && site && rpId.length >= site.length)) {
    throw new DOMException(`${origin} may not use the RP ID "${rpId}".`, "SecurityError");
  }
  return rpId;
}

/** Its members are in the order of WebAuthn's section 5.8.1.1, which simple verifiers rely on. */
export function collectClientData(type: string, challenge: string, caller: Caller): ClientData {
  const json = Buffer.from(
    JSON.stringify({
      type,
      challenge: base64url(bytes(challenge, "challenge")),
      origin: parse(caller.origin).origin,
      crossOrigin: caller.topOrigin !== undefined,
      topOrigin: caller.topOrigin === undefined ? undefined : parse(caller.topOrigin).origin,
    }),
  );
  return { json: base64url(json), hash: sha256(json) };
}

function parse(origin: string): URL {
  if (!URL.canParse(origin) || new URL(origin).origin === "null") {
    throw new TypeError(`"${origin}" is not an origin, such as "https://example.org".`);
  }
  return new URL(origin);
}
