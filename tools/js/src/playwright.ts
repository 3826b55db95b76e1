/**
 * Puts a {@link TestKey} behind `navigator.credentials`, in pages and their frames.
 *
 * This bypasses the browser's own WebAuthn code. `nestkey run` does not.
 */

import { type BrowserContext, test as base, expect, type Frame, type Page } from "@playwright/test";
import { credentialMaker } from "./browser/credential.js";
import { install } from "./browser/install.js";
import type { Answer, Autofill, Call, Installation } from "./browser/messages.js";
import { optionsToJSON } from "./browser/options.js";
import type { Ceremony } from "./client/ceremony.js";
import { ABSENT, type Client, clients, TIMED_OUT, timeoutOf } from "./client/client.js";
import { prepareCreate } from "./client/create.js";
import { prepareGet } from "./client/get.js";
import { TestKey, type TestKeyOptions } from "./key.js";

export { expect };

const BINDING = "__nestkeyCall";
const AUTOFILL = "__nestkeyAutofill";
const DEFAULT_PIN = "246810";

export interface TestKeyFixtures {
  /** The key that answers in this test's browser context. Each test has a new one. */
  testKey: TestKey;
  /** For `test.use()`. The key has a PIN unless this says `pin: undefined`. */
  testKeyOptions: TestKeyOptions;
}

/** Playwright's `test`, with a key in its browser context. */
export const test = base.extend<TestKeyFixtures>({
  testKeyOptions: [{}, { option: true }],

  testKey: async ({ testKeyOptions }, use, testInfo) => {
    const key = await TestKey.open({ pin: DEFAULT_PIN, ...testKeyOptions });
    await use(key);
    // A test that expects a refusal must not pass on one that has another cause.
    const { scriptErrors, faults } = clientOf(key);
    if (scriptErrors.length > 0) {
      throw scriptErrors[0];
    }
    if (faults.length > 0 && testInfo.status === "passed") {
      throw new Error(`No ceremony met the scripted fault "${faults[0]}".`);
    }
  },

  context: async ({ context, testKey }, use) => {
    await attach(context, testKey);
    await use(context);
  },
});

/** Makes `key` answer in a context or page of your own, from its next navigation on. */
export async function attach(target: BrowserContext | Page, key: TestKey): Promise<void> {
  const client = clientOf(key);
  await target.exposeBinding(BINDING, ({ page }, call: Call) => answer(client, page, call));
  const isPlatform = client.attachment === "platform";
  const installation: Installation = { binding: BINDING, autofill: AUTOFILL, isPlatform };
  await target.addInitScript(
    `(${install})(${JSON.stringify(installation)}, ${optionsToJSON}, ${credentialMaker})`,
  );
}

/**
 * Picks a passkey from the browser's autofill list, as a user would.
 *
 * It waits for a login with conditional mediation, in the page or one of its frames. If the key
 * gives no credential this rejects with the cause, and the site goes on waiting.
 */
export async function autofill(page: Page, options: { timeout?: number } = {}): Promise<void> {
  let waiting: Frame | undefined;
  const findWaiting = async () => {
    const frames = page.frames();
    // A frame that is navigating has no request.
    const asked = frames.map((it) =>
      it.evaluate((name) => name in window, AUTOFILL).catch(() => false),
    );
    waiting = frames[(await Promise.all(asked)).indexOf(true)];
    return waiting !== undefined;
  };
  const message = "The page should ask for a login with conditional mediation";
  await expect.poll(findWaiting, { message, ...options }).toBe(true);
  const pick = (name: string) => (Reflect.get(window, name) as Autofill)();
  const { refusal } = (await waiting?.evaluate(pick, AUTOFILL)) ?? {};
  if (refusal) {
    throw new DOMException(refusal.message, refusal.name);
  }
}

function answer(client: Client, page: Page, call: Call): Answer {
  const caller = { origin: call.origin, topOrigin: call.isCrossOrigin ? page.url() : undefined };
  try {
    const ceremony: Ceremony<Answer["credential"]> =
      call.method === "create"
        ? prepareCreate(call.options, caller)
        : prepareGet(call.options, caller);
    const credential = call.checkOnly ? undefined : client.run(ceremony);
    if (credential === ABSENT) {
      return {
        refusal: { name: "NotAllowedError", message: TIMED_OUT },
        waitMs: timeoutOf(call.options),
      };
    }
    return { credential };
  } catch (error) {
    const { name, message } = error as Error;
    return { refusal: { name, message } };
  }
}

function clientOf(key: TestKey): Client {
  const client = clients.get(key);
  if (!client) {
    throw new TypeError("The key is what `await TestKey.open()` gives.");
  }
  return client;
}
