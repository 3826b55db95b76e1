import { randomBytes } from "node:crypto";
import { expect, test } from "@playwright/test";
import { type RequestOptionsJSON, TestKey } from "nestkey/key";
import {
  authData,
  bytes,
  creation,
  encoded,
  expectRefusal,
  HYBRID_87,
  loginVerdicts,
  ORIGIN,
  PASSKEY,
  PIN,
  request,
  user,
} from "./support.js";

type Extensions = RequestOptionsJSON["extensions"];

async function outputs(key: TestKey, ids: string[], extensions: Extensions) {
  const options = request(ids, { extensions, userVerification: "discouraged" });
  return (await key.get(options, ORIGIN)).clientExtensionResults;
}

test("credProps says whether a passkey was made", async () => {
  const key = await TestKey.open();
  for (const [authenticatorSelection, rk] of [
    [{}, false],
    [{ residentKey: "preferred" }, true],
    [{ requireResidentKey: true }, true],
    [{ residentKey: "discouraged", requireResidentKey: true }, false],
  ] as const) {
    const options = creation(-7, { authenticatorSelection, extensions: { credProps: true } });
    expect((await key.create(options, ORIGIN)).clientExtensionResults).toEqual({
      credProps: { rk },
    });
  }
});

test("a protected credential is hidden from a login without the PIN", async () => {
  const key = await TestKey.open({ pin: PIN });
  const extensions = { credentialProtectionPolicy: "userVerificationRequired" };
  const { id } = await key.create(creation(-7, { extensions }), ORIGIN);
  await expectRefusal(outputs(key, [id], {}), "NotAllowedError");
  expect((await key.get(request([id]), ORIGIN)).id).toBe(id);
});

for (const pin of [PIN, undefined]) {
  test(`PRF depends on the credential and the input alone, with PIN ${pin}`, async () => {
    const key = await TestKey.open({ pin });
    const prf = { eval: { first: "AQ", second: "Ag" } };
    const made = await key.create(creation(HYBRID_87, { extensions: { prf } }), ORIGIN);
    const other = await key.create(creation(-7, { extensions: { prf: {} } }), ORIGIN);
    const { enabled, results } = made.clientExtensionResults.prf ?? {};
    expect(enabled).toBe(true);
    expect(other.clientExtensionResults).toEqual({ prf: { enabled: true } });
    expect(bytes(results?.first)).toHaveLength(32);
    expect(results?.first).not.toBe(results?.second);

    const login = await key.get(request([made.id], { extensions: { prf } }), ORIGIN);
    expect(loginVerdicts(made, login)).toEqual([true, true]);
    expect(login.clientExtensionResults).toEqual({ prf: { results } });
    expect(authData(login).flags.uv).toBe(pin !== undefined);
    expect((await outputs(key, [other.id], { prf })).prf?.results?.first).not.toBe(results?.first);

    const evalByCredential = { [made.id]: { first: Uint8Array.of(2) }, AAAA: { first: "Aw" } };
    expect(await outputs(key, ["AAAA", made.id], { prf: { ...prf, evalByCredential } })).toEqual({
      prf: { results: { first: results?.second } },
    });
  });

  test(`each passkey keeps a large blob of its own, with PIN ${pin}`, async () => {
    const key = await TestKey.open({ pin });
    const extensions = { largeBlob: { support: "preferred" } };
    const register = (name: string) =>
      key.create(creation(-7, { ...PASSKEY, ...user(name), extensions }), ORIGIN);
    const [ada, bob] = [await register("ada"), await register("bob")];
    const read = async (id: string) =>
      (await outputs(key, [id], { largeBlob: { read: true } })).largeBlob;
    const write = async (id: string, blob: string | Uint8Array) =>
      (await outputs(key, [id], { largeBlob: { write: encoded(blob) } })).largeBlob?.written;
    expect(ada.clientExtensionResults).toEqual({ largeBlob: { supported: true } });
    expect(await read(ada.id)).toEqual({});

    const large = randomBytes(3000);
    for (const blob of [randomBytes(3000), large]) {
      expect(await write(ada.id, blob)).toBe(true);
    }
    expect(await write(bob.id, "small")).toBe(true);
    for (const length of [3000, 9000]) {
      expect(await write(bob.id, randomBytes(length))).toBe(false);
    }
    await key.load(key.save());
    expect(await read(ada.id)).toEqual({ blob: encoded(large) });
    expect(await read(bob.id)).toEqual({ blob: encoded("small") });
  });
}

test("a credential that is not a passkey has no large blob", async () => {
  const key = await TestKey.open();
  const made = await key.create(creation(-7, { extensions: { largeBlob: {} } }), ORIGIN);
  expect(made.clientExtensionResults).toEqual({ largeBlob: { supported: false } });
  expect(await outputs(key, [made.id], { largeBlob: { write: "AQ" } })).toEqual({
    largeBlob: { written: false },
  });
});
