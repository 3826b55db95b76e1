import type { Frame, Page } from "@playwright/test";
import { TestKey } from "nestkey/key";
import { attach, autofill, expect, test } from "nestkey/playwright";
import { press, serve, TOP_ORIGIN } from "./site.js";
import { ORIGIN, PIN, RP_ID } from "./support.js";

const shows = (page: Page | Frame, text: string) => expect(page.locator("output")).toHaveText(text);

test.beforeEach(async ({ context, page }) => {
  await serve(context);
  await page.goto(ORIGIN);
  await press(page, "Register", "ada");
  await expect(page.locator("output")).toContainText("registered");
});

test("a site registers and logs in with hybrid-87, in any page of the context", async ({
  page,
  context,
  testKey,
}) => {
  await shows(page, "registered with -65687");
  await press(page, "Register", "ada");
  await shows(page, "InvalidStateError");
  await press(page, "Register", "bob");
  await shows(page, "registered with -65687");

  const other = await context.newPage();
  await other.goto(ORIGIN);
  await press(other, "Log in");
  await shows(other, "hello bob");
  testKey.choose({ userName: "ada" });
  await press(other, "Log in");
  await shows(other, "hello ada");
});

test("the site sees each scripted fault, and then a good login", async ({ page, testKey }) => {
  for (const [fault, text] of [
    ["cancel", "NotAllowedError"],
    ["bad-ecdsa", "refused"],
    ["timeout", "NotAllowedError"],
    ["user-not-verified", "refused"],
  ] as const) {
    testKey.failNext(fault);
    await press(page, "Log in");
    await shows(page, text);
  }
  await press(page, "Log in");
  await shows(page, "hello ada");
});

test("an absent key keeps the site waiting until its timeout, by the page's clock", async ({
  page,
  testKey,
}) => {
  await page.clock.install();
  testKey.failNext("absent");
  await press(page, "Log in");
  await shows(page, "waiting");
  await page.clock.fastForward(1000);
  await shows(page, "waiting");
  await expect(async () => {
    await page.clock.fastForward(60_000);
    expect(await page.locator("output").textContent()).toBe("NotAllowedError");
  }).toPass();

  // A second attempt aborts the first.
  testKey.failNext("absent");
  await press(page, "Log in");
  await shows(page, "waiting");
  await press(page, "Log in");
  await shows(page, "hello ada");
});

test("a conditional login waits for the user's pick", async ({ page, testKey }) => {
  await page.goto(`${ORIGIN}/?autofill`);
  await page.getByLabel("Name").fill("typing picks nothing");
  testKey.choose({ userName: "nobody" });
  await expect(autofill(page)).rejects.toThrow(/No credential fits/);
  await shows(page, "waiting");
  testKey.choose();
  await autofill(page);
  await shows(page, "hello ada");
  await expect(autofill(page, { timeout: 100 })).rejects.toThrow(/conditional mediation/);
});

test("a conditional login gives way to a button", async ({ page }) => {
  await page.goto(`${ORIGIN}/?autofill`);
  await page.waitForFunction(() => "__nestkeyAutofill" in window);
  await press(page, "Log in");
  await shows(page, "hello ada");
  await expect(autofill(page, { timeout: 100 })).rejects.toThrow(/conditional mediation/);
});

test("a frame from another origin logs in only if it is allowed to", async ({ page }) => {
  const open = async (url: string) => {
    await page.goto(url);
    return page.frames()[1] as Frame;
  };
  for (const [url, text] of [
    [`${ORIGIN}/frame`, "hello ada"],
    [`${TOP_ORIGIN}/frame`, "NotAllowedError"],
    [`${TOP_ORIGIN}/frame?allow=publickey-credentials-get`, "hello ada"],
    ["https://unexpected.test/frame?allow=publickey-credentials-get", "refused"],
  ] as const) {
    const frame = await open(url);
    await press(frame, "Log in");
    await shows(frame, text);
  }
  const frame = await open(`${TOP_ORIGIN}/frame?allow=publickey-credentials-get&page=?autofill`);
  await autofill(page);
  await shows(frame, "hello ada");
  await press(frame, "Register", "bob");
  await shows(frame, "NotAllowedError");
});

test("a context of the test's own gets a key of its own", async ({ browser, testKey }) => {
  const [context, key] = [await browser.newContext(), await TestKey.open({ pin: PIN })];
  await Promise.all([serve(context), attach(context, key)]);
  const page = await context.newPage();
  await page.goto(ORIGIN);
  await press(page, "Register", "bob");
  await shows(page, "registered with -65687");
  const names = [testKey, key].map((it) => it.passkeys(RP_ID).map(({ userName }) => userName));
  expect(names).toEqual([["ada"], ["bob"]]);
  await page.goto("http://insecure.test");
  expect(await page.evaluate(() => "credentials" in navigator)).toBe(false);
  await context.close();
});

test.describe("with options", () => {
  test.use({ testKeyOptions: { algorithms: ["ES256"], attachment: "platform" } });

  test("the key passes for a built-in one with ES256 alone", async ({ page }) => {
    await shows(page, "registered with -7");
    expect(await page.evaluate("SimpleWebAuthnBrowser.platformAuthenticatorIsAvailable()")).toBe(
      true,
    );
  });

  test("a fault that cannot be shown fails the test", async ({ page, testKey }) => {
    testKey.failNext("bad-ml-dsa");
    await press(page, "Log in");
    await shows(page, "Error");
    test.fail();
  });

  test("a fault that no ceremony meets fails the test", async ({ testKey }) => {
    testKey.failNext("cancel");
    test.fail();
  });
});
