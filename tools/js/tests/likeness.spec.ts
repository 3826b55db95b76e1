/** Holds the fixture to Chromium's own WebAuthn code, which runs here with its virtual key. */

import type { Browser, Page } from "@playwright/test";
import { expect, test } from "nestkey/playwright";
import { serve } from "./site.js";

const URL = "https://www.site.test";

async function nativePage(browser: Browser, hasKey: boolean): Promise<Page> {
  const page = await (await browser.newContext()).newPage();
  const session = await page.context().newCDPSession(page);
  await session.send("WebAuthn.enable");
  if (!hasKey) {
    return page;
  }
  await session.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      ...{ protocol: "ctap2", ctap2Version: "ctap2_1", transport: "usb" },
      ...{ hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
      ...{ hasLargeBlob: true, hasPrf: true },
    },
  });
  return page;
}

async function compare(
  page: Page,
  browser: Browser,
  script: () => Promise<unknown>,
  { hasKey } = { hasKey: true },
) {
  const native = await nativePage(browser, hasKey);
  const results = [];
  for (const it of [page, native]) {
    await serve(it.context());
    await it.goto(URL);
    results.push(await it.evaluate(script));
  }
  await native.context().close();
  expect(results[0]).toEqual(results[1]);
  return results[0];
}

test("credentials have the classes, members and JSON of the browser's own", async ({
  page,
  browser,
}) => {
  const seen = await compare(page, browser, async () => {
    /** Every member that a script can reach, with its class in place of a value that is random. */
    function shape(value: unknown, name = ""): unknown {
      if (typeof value !== "object" || value === null) {
        const isRandom =
          /^(id|rawId|signature|first|publicKey|attestationObject|authenticatorData|clientDataJSON)$/;
        return isRandom.test(name) ? typeof value : value;
      }
      if (value instanceof ArrayBuffer) {
        return "ArrayBuffer";
      }
      const members: Record<string, unknown> = {
        class: String(value),
        own: Object.keys(value).sort(),
      };
      for (const member in value) {
        const found = Reflect.get(value, member);
        members[member] = shape(typeof found === "function" ? found.call(value) : found, member);
      }
      return members;
    }
    const challenge = Uint8Array.of(1, 2, 3);
    const prf = { eval: { first: challenge } };
    const register = async (alg: number, extensions = {}) =>
      (await navigator.credentials.create({
        publicKey: {
          ...{
            challenge,
            extensions,
            rp: { name: "Site" },
            user: { id: challenge, name: "a", displayName: "A" },
          },
          pubKeyCredParams: [{ type: "public-key", alg }],
          authenticatorSelection: { residentKey: "required", userVerification: "required" },
        },
      })) as PublicKeyCredential;
    const keys = [];
    for (const alg of [-7, -8, -48, -49]) {
      const response = (await register(alg)).response as AuthenticatorAttestationResponse;
      const key = new Uint8Array(response.getPublicKey() ?? new ArrayBuffer());
      keys.push([
        response.getPublicKeyAlgorithm(),
        key.length,
        key.slice(0, alg === -8 ? 12 : 22).join(),
      ]);
    }
    const made = await register(-7, { prf, credProps: true, largeBlob: { support: "required" } });
    const allowCredentials = [{ type: "public-key" as const, id: made.rawId }];
    const logIn = (extensions: object) =>
      navigator.credentials.get({ publicKey: { challenge, allowCredentials, extensions } });
    const logins = [
      await logIn({ largeBlob: { write: challenge }, appid: `${origin}/app.json` }),
      await logIn({ prf, largeBlob: { read: true } }),
    ];
    return {
      keys,
      shapes: [made, ...logins].map((it) => shape(it)),
      isInstance:
        made instanceof PublicKeyCredential && made.response instanceof AuthenticatorResponse,
      isStable: made.rawId === allowCredentials[0]?.id,
      stringifies:
        JSON.stringify(made) === JSON.stringify(PublicKeyCredential.prototype.toJSON.call(made)),
      // Chromium sometimes adds a member at the end.
      clientData: new TextDecoder().decode(made.response.clientDataJSON).split(/,"other|}/)[0],
      password: (
        await navigator.credentials.create({ password: { id: "a", password: "b" } } as never)
      )?.id,
    };
  });
  expect(seen).toMatchObject({ isInstance: true, stringifies: true, password: "a" });
});

test("requests fail with the errors of the browser's own", async ({ page, browser }) => {
  const seen = await compare(page, browser, async () => {
    const id = Uint8Array.of(1);
    const user = { id, name: "a", displayName: "A" };
    const pubKeyCredParams = [{ type: "public-key", alg: -7 }];
    const create = (more = {}, outer = {}) =>
      navigator.credentials.create({
        publicKey: {
          challenge: id,
          rp: { name: "Site" },
          user,
          pubKeyCredParams,
          ...more,
        } as never,
        ...outer,
      });
    const listed = [
      { type: "public-key" as const, id: ((await create()) as PublicKeyCredential).rawId },
    ];
    const get = (more = {}, outer = {}) =>
      navigator.credentials.get({
        publicKey: { challenge: id, allowCredentials: listed, ...more },
        ...outer,
      });
    const inputs = { first: id };
    const cases: Record<string, () => Promise<unknown>> = {
      "a parent domain": () => create({ rp: { id: "site.test", name: "Site" } }),
      "another domain": () => create({ rp: { id: "other.test", name: "Site" } }),
      "a public suffix": () => get({ rpId: "test" }),
      "a challenge as text": () => get({ challenge: "AQ" }),
      "no challenge": () => create({ challenge: undefined }),
      "no name": () => create({ rp: {} }),
      "a long user ID": () => create({ user: { ...user, id: new Uint8Array(65) } }),
      "no algorithms": () => create({ pubKeyCredParams: [] }),
      "an unknown algorithm": () =>
        create({ pubKeyCredParams: [{ type: "public-key", alg: -999 }] }),
      "an unknown type": () => create({ pubKeyCredParams: [{ type: "other", alg: -7 }] }),
      "an excluded credential": () => create({ excludeCredentials: listed }),
      "an unknown credential": () => get({ allowCredentials: [{ type: "public-key", id }] }),
      "PRF by credential, registering": () =>
        create({ extensions: { prf: { evalByCredential: { AQ: inputs } } } }),
      "PRF by credential, with no list": () =>
        get({ allowCredentials: [], extensions: { prf: { evalByCredential: { AQ: inputs } } } }),
      "PRF for an ID that is not listed": () =>
        get({ extensions: { prf: { evalByCredential: { AQ: inputs } } } }),
      "a blob, registering": () => create({ extensions: { largeBlob: { write: id } } }),
      "blob support, logging in": () => get({ extensions: { largeBlob: { support: "required" } } }),
      "a blob read and written": () =>
        get({ extensions: { largeBlob: { read: true, write: id } } }),
      "a blob with no list": () =>
        get({ allowCredentials: [], extensions: { largeBlob: { write: id } } }),
      "blob support with no passkey": () =>
        create({ extensions: { largeBlob: { support: "required" } } }),
      "credProps, logging in": () => get({ extensions: { credProps: true } }),
      "appid, registering": () => create({ extensions: { appid: origin } }),
      // Many servers write null for what they leave out.
      "a null RP ID": () => get({ rpId: null }),
      "a null RP ID, registering": () => create({ rp: { id: null, name: "Site" } }),
      "null transports": () => get({ allowCredentials: [{ ...listed[0], transports: null }] }),
      "null hints": () => get({ hints: null }),
      "a null list": () => create({ excludeCredentials: null }),
      "a null signal": () => get({}, { signal: null }),
      "nulls that do no harm": () =>
        create({ authenticatorSelection: null, extensions: null, attestation: null }),
      "members that are inherited": () =>
        create({
          rp: Object.create({ name: "Site" }),
          pubKeyCredParams: new Set(pubKeyCredParams),
        }),
      "64 credentials": () => get({ allowCredentials: Array(64).fill(listed[0]) }),
      "65 credentials": () => get({ allowCredentials: Array(65).fill(listed[0]) }),
      "a signal": () =>
        PublicKeyCredential.signalUnknownCredential({ rpId: location.host, credentialId: "AQ" }),
      "a bad signal": () =>
        PublicKeyCredential.signalUnknownCredential({ rpId: location.host, credentialId: "!" }),
      "aborted before": () => get({}, { signal: AbortSignal.abort() }),
      "aborted with a reason": () => create({}, { signal: AbortSignal.abort(new RangeError()) }),
    };
    const outcomes: Record<string, string> = {};
    for (const [name, run] of Object.entries(cases)) {
      outcomes[name] = await run().then(
        () => "done",
        (error) => `${error.constructor.name} ${error.name}`,
      );
    }
    return outcomes;
  });
  expect(seen).toMatchObject({ "a parent domain": "done" });
});

test("a request that waits excludes another, until it is aborted", async ({ page, browser }) => {
  const script = async () => {
    const publicKey = { challenge: Uint8Array.of(1) };
    const controller = new AbortController();
    const get = (more = {}) =>
      navigator.credentials.get({ publicKey, ...more }).then(
        () => "done",
        (error) => `${error.constructor.name} ${error.name}`,
      );
    const waiting = get({ mediation: "conditional", signal: controller.signal });
    const second = await get();
    controller.abort();
    return [await waiting, second];
  };
  // With a key, the browser may end the first request before the second reaches it.
  const seen = await compare(page, browser, script, { hasKey: false });
  expect(seen).toEqual(["DOMException AbortError", "DOMException OperationError"]);
});
