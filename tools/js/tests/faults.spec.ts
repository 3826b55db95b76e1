import { setImmediate } from "node:timers/promises";
import { expect, test } from "@playwright/test";
import { TestKey } from "nestkey/key";
import {
  ALGORITHMS,
  authData,
  bytes,
  creation,
  expectRefusal,
  HYBRID_87,
  HYBRIDS,
  loginVerdicts,
  ORIGIN,
  PASSKEY,
  PIN,
  RP_ID,
  request,
  signedData,
  statement,
  verdicts,
} from "./support.js";

const DIRECT = { attestation: "direct" };

test("faults meet ceremonies in turn, and then the key works", async () => {
  const key = await TestKey.open();
  const options = creation(-7, { ...PASSKEY, timeout: 1 });
  for (const fault of ["cancel", "timeout", "absent"] as const) {
    key.failNext(fault);
  }
  for (const cause of [/cancelled/, /timed out/, /timed out/]) {
    await expectRefusal(key.create(options, ORIGIN), "NotAllowedError", cause);
  }
  expect(key.passkeys(RP_ID)).toEqual([]);
  const made = await key.create(options, ORIGIN);
  expect(loginVerdicts(made, await key.get(request(), ORIGIN))).toEqual([true]);
  expect(() => key.failNext("explode" as never)).toThrow(/bad-ecdsa/);
});

test("a request to an absent key waits until it is aborted", async () => {
  const key = await TestKey.open();
  const controller = new AbortController();
  key.failNext("absent");
  const waiting = key.get(request(), ORIGIN, { signal: controller.signal }).catch((it) => it);
  expect(await Promise.race([waiting, setImmediate()])).toBeUndefined();
  controller.abort("enough");
  expect(await waiting).toBe("enough");
});

for (const alg of ALGORITHMS) {
  test(`algorithm ${alg} rightly signs a clear flag and an old count`, async () => {
    const key = await TestKey.open({ pin: PIN });
    const made = await key.create(creation(alg), ORIGIN);
    await key.get(request([made.id]), ORIGIN);
    for (const [fault, up, uv, isNew] of [
      ["user-not-present", false, true, true],
      ["user-not-verified", true, false, true],
      ["counter-goes-back", true, true, false],
    ] as const) {
      key.failNext(fault);
      const login = await key.get(request([made.id]), ORIGIN);
      const { flags, counter } = authData(login);
      expect([flags.up, flags.uv, counter > authData(made).counter]).toEqual([up, uv, isNew]);
      expect(counter).toBeGreaterThan(0);
      expect(loginVerdicts(made, login)).not.toContain(false);
    }
  });
}

for (const alg of HYBRIDS) {
  test(`hybrid ${alg} spoils one half and leaves the other good`, async () => {
    const key = await TestKey.open({ pin: PIN });
    for (const [fault, halves] of [
      ["bad-ecdsa", [false, true]],
      ["bad-ml-dsa", [true, false]],
    ] as const) {
      key.failNext(fault);
      const made = await key.create(creation(alg, { ...DIRECT, ...PASSKEY }), ORIGIN);
      expect(verdicts(made, signedData(made), statement(made).sig)).toEqual(halves);
      key.failNext(fault);
      expect(loginVerdicts(made, await key.get(request(), ORIGIN))).toEqual(halves);
      expect(loginVerdicts(made, await key.get(request(), ORIGIN))).toEqual([true, true]);
    }
  });
}

test("the two missing halves make up one good signature", async () => {
  const halves = [];
  for (const fault of ["missing-ml-dsa", "missing-ecdsa"] as const) {
    const key = await TestKey.open({ seed: "same" });
    const made = await key.create(creation(HYBRID_87), ORIGIN);
    key.failNext(fault);
    const login = await key.get(request([made.id]), ORIGIN);
    halves.push(bytes(login.response.signature));
    if (fault === "missing-ecdsa") {
      expect(halves[1]).toHaveLength(4627);
      expect(verdicts(made, signedData(login), Buffer.concat(halves))).toEqual([true, true]);
    }
  }
});

test("a registration has a flag clear, with or without attestation", async () => {
  const key = await TestKey.open({ pin: PIN });
  key.failNext("user-not-present");
  key.failNext("user-not-verified");
  const attested = await key.create(creation(HYBRID_87, DIRECT), ORIGIN);
  expect(authData(attested).flags).toMatchObject({ up: false, uv: true });
  expect(verdicts(attested, signedData(attested), statement(attested).sig)).toEqual([true, true]);
  expect(authData(await key.create(creation(), ORIGIN)).flags).toMatchObject({
    up: true,
    uv: false,
  });
});

test("a fault that a ceremony cannot show is an error, and no refusal", async () => {
  const key = await TestKey.open({ attestation: "generated" });
  for (const alg of [-7, -8, -48, -49, -50]) {
    const { id } = await key.create(creation(alg), ORIGIN);
    key.failNext("bad-ml-dsa");
    await expect(key.get(request([id]), ORIGIN)).rejects.toThrow(/needs a hybrid credential/);
  }
  for (const [fault, more] of [
    ["bad-ecdsa", {}],
    ["user-not-present", DIRECT],
    ["counter-goes-back", {}],
  ] as const) {
    key.failNext(fault);
    await expect(key.create(creation(HYBRID_87, more), ORIGIN)).rejects.toThrow(/needs a login/);
  }
});
