import { readFileSync } from "node:fs";
import { expect, test } from "@playwright/test";
import { verifyRegistrationResponse } from "@simplewebauthn/server";
import { type CreationOptionsJSON, TestKey, type TestKeyOptions } from "nestkey/key";
import {
  ALGORITHMS,
  authData,
  bytes,
  CHALLENGE,
  creation,
  EXPECTED,
  encoded,
  expectRefusal,
  HYBRID_87,
  HYBRIDS,
  issue,
  listing,
  loginVerdicts,
  ORIGIN,
  PASSKEY,
  PIN,
  RP_ID,
  request,
  signedData,
  statement,
  user,
  verdicts,
} from "./support.js";

for (const alg of ALGORITHMS) {
  test(`algorithm ${alg} attests itself and logs in`, async () => {
    const key = await TestKey.open({ pin: PIN });
    const made = await key.create(creation(alg, { attestation: "direct" }), ORIGIN);
    const login = await key.get(request([made.id]), ORIGIN);
    const valid = HYBRIDS.includes(alg) ? [true, true] : [true];
    expect(made.response.publicKeyAlgorithm).toBe(alg);
    expect("publicKey" in made.response).toBe(!HYBRIDS.includes(alg));
    expect(verdicts(made, signedData(made), statement(made).sig)).toEqual(valid);
    expect(loginVerdicts(made, login)).toEqual(valid);
    expect(authData(login).counter).toBeGreaterThan(authData(made).counter);
  });
}

test("the module imports nothing", () => {
  const module = new WebAssembly.Module(
    readFileSync(new URL("../dist/core.wasm", import.meta.url)),
  );
  expect(WebAssembly.Module.imports(module)).toEqual([]);
});

test.describe("origins", () => {
  for (const [origin, id] of [
    ["https://example.org", undefined],
    ["https://login.example.org:8443/page", "example.org"],
    ["https://a.b.example.co.uk", "b.example.co.uk"],
    ["http://localhost:3000", "localhost"],
    ["http://app.localhost", "app.localhost"],
  ] as const) {
    test(`${origin} may claim ${id}`, async () => {
      const key = await TestKey.open();
      const response = await key.create(creation(-7, { rp: { id, name: "Site" } }), origin);
      const { verified } = await verifyRegistrationResponse({
        response,
        expectedChallenge: CHALLENGE,
        expectedOrigin: new URL(origin).origin,
        expectedRPID: id ?? "example.org",
        requireUserVerification: false,
      });
      expect(verified).toBe(true);
    });
  }

  for (const [origin, id] of [
    ["https://example.org", "example.com"],
    ["https://badexample.org", "example.org"],
    ["https://example.org", "login.example.org"],
    ["https://example.org", "org"],
    ["https://example.org", ""],
    ["https://example.org", "https://example.org"],
    ["https://example.co.uk", "co.uk"],
    ["https://someone.github.io", "github.io"],
    ["http://example.org", "example.org"],
    ["http://127.0.0.1:3000", "127.0.0.1"],
    ["https://[::1]", undefined],
  ] as const) {
    test(`${origin} may not claim "${id}"`, async () => {
      const key = await TestKey.open();
      await expectRefusal(
        key.create(creation(-7, { rp: { id, name: "" } }), origin),
        "SecurityError",
      );
      await expectRefusal(key.get(request([], { rpId: id }), origin), "SecurityError");
    });
  }

  test("a frame's client data names the top origin", async () => {
    const key = await TestKey.open();
    const made = await key.create(creation(), ORIGIN, { topOrigin: "https://top.test" });
    expect(Buffer.from(bytes(made.response.clientDataJSON)).toString()).toBe(
      `{"type":"webauthn.create","challenge":"${CHALLENGE}","origin":"${ORIGIN}","crossOrigin":true,"topOrigin":"https://top.test"}`,
    );
  });
});

test("bad options get the error that a browser gives, and leave the key working", async () => {
  const key = await TestKey.open();
  const refusals: [Partial<CreationOptionsJSON>, string, RegExp][] = [
    [{ challenge: undefined }, "TypeError", /no challenge/],
    [{ challenge: "a+b/" }, "EncodingError", /challenge/],
    [{ user: undefined }, "TypeError", /no user/],
    [user(""), "TypeError", /1 to 64/],
    [user("a".repeat(65)), "TypeError", /1 to 64/],
    [{ pubKeyCredParams: [{ type: "other", alg: -7 }] }, "NotSupportedError", /public-key/],
    [creation(-257), "NotAllowedError", /none of the algorithms/],
    [
      { pubKeyCredParams: Array(999).fill(creation().pubKeyCredParams[0]) },
      "NotAllowedError",
      /too long/,
    ],
    [{ authenticatorSelection: { userVerification: "required" } }, "NotAllowedError", /no PIN/],
    [
      { authenticatorSelection: { authenticatorAttachment: "platform" } },
      "NotAllowedError",
      /attachment/,
    ],
  ];
  for (const [more, name, message] of refusals) {
    await expectRefusal(key.create(creation(-7, more), ORIGIN), name, message);
  }
  for (const whole of [{ publicKey: creation() }, JSON.stringify(creation()), undefined]) {
    await expectRefusal(key.create(whole as never, ORIGIN), "TypeError", /not wrapped/);
    await expectRefusal(key.get(whole as never, ORIGIN), "TypeError", /not wrapped/);
  }
  await expectRefusal(key.create(creation(), RP_ID), "TypeError", /not an origin/);
  await expectRefusal(key.get(request(), ORIGIN), "NotAllowedError", /no credential/);
  const longName = { user: { id: "AQ", name: "é".repeat(9000), displayName: "" } };
  const made = await key.create(creation(-8, { pubKeyCredParams: [], ...longName }), ORIGIN);
  expect(made.response.publicKeyAlgorithm).toBe(-7);
});

test("bad settings are refused by name", async () => {
  const { certificate } = issue(test.info().outputPath("one"));
  const { privateKey } = issue(test.info().outputPath("other"));
  const refusals: [object, RegExp][] = [
    [{ pin: "123" }, /PIN/],
    [{ pin: 246810 }, /PIN is a string/],
    [{ pin: "é".repeat(32) }, /63 bytes/],
    [{ algorithms: ["RS256"] }, /hybrid-87/],
    [{ algorithms: "ES256" }, /a list/],
    [{ algorithm: ["ES256"] }, /"algorithm" is not an option/],
    [{ seed: null }, /seed/],
    [{ seed: new ArrayBuffer(32) }, /seed/],
    [{ attestation: "direct" }, /generated/],
    [{ attestation: { certificate, privateKey } }, /private key/],
    [{ attachment: "usb" }, /platform/],
    [{ state: "state.bin" }, /bytes/],
    [{ state: new Uint8Array(100) }, /save/],
    [{ state: (await TestKey.open()).save().fill(7) }, /save/],
  ];
  for (const [options, message] of refusals) {
    await expectRefusal(TestKey.open(options), "TypeError", message);
  }
});

test("lists of credentials may be longer than a message", async () => {
  const key = await TestKey.open({ pin: PIN });
  const { id } = await key.create(creation(), ORIGIN);
  const others = Array.from({ length: 200 }, (_, n) => encoded(Buffer.alloc(n ? 64 : 9000, n)));
  expect((await key.get(request([...others, id]), ORIGIN)).id).toBe(id);
  const excluding = (...ids: string[]) => creation(-7, { excludeCredentials: listing(...ids) });
  await expectRefusal(key.create(excluding(...others, id), ORIGIN), "InvalidStateError");
  expect((await key.create(excluding(...others), ORIGIN)).id).not.toBe(id);
});

test("a credential that is listed with other transports alone is not found", async () => {
  for (const [attachment, own, other] of [
    ["cross-platform", "usb", "internal"],
    ["platform", "internal", "usb"],
  ] as const) {
    const key = await TestKey.open({ attachment });
    const { id } = await key.create(creation(), ORIGIN);
    const logIn = (...transports: string[]) =>
      key.get(request([], { allowCredentials: [{ type: "public-key", id, transports }] }), ORIGIN);
    await expectRefusal(logIn(other, "nfc"), "NotAllowedError", /transport/);
    for (const transports of [[other, own], ["unheard-of"], []]) {
      expect((await logIn(...transports)).id).toBe(id);
    }
  }
});

test("a credential serves its own relying party alone", async () => {
  const key = await TestKey.open();
  const { id } = await key.create(creation(-7, PASSKEY), ORIGIN);
  await expectRefusal(
    key.get(request([id], { rpId: undefined }), "https://other.test"),
    "NotAllowedError",
  );
  const unknownType = { allowCredentials: [{ id, type: "other" }] };
  await expectRefusal(key.get(request([], unknownType), ORIGIN), "NotAllowedError");
});

test("the PIN is entered unless the relying party discourages it", async () => {
  for (const [pin, userVerification, isVerified] of [
    [PIN, "required", true],
    [PIN, undefined, true],
    [PIN, "discouraged", false],
    [undefined, "preferred", false],
  ] as const) {
    const key = await TestKey.open({ pin });
    const made = await key.create(
      creation(-7, { authenticatorSelection: { userVerification } }),
      ORIGIN,
    );
    const login = await key.get(request([made.id], { userVerification }), ORIGIN);
    expect([authData(made).flags.uv, authData(login).flags.uv]).toEqual([isVerified, isVerified]);
  }
});

test("a wrong or unknown PIN is refused, and the right one then works", async () => {
  const key = await TestKey.open({ pin: "caf\u00e9" });
  const { id } = await key.create(creation(), ORIGIN);
  const wrong = await TestKey.open({ state: key.save(), pin: "wrong" });
  await expectRefusal(wrong.get(request([id]), ORIGIN), "NotAllowedError", /PIN is wrong/);
  await expectRefusal(wrong.get(request([id]), ORIGIN), "NotAllowedError", /PIN is wrong/);
  const unknown = await TestKey.open({ state: key.save() });
  await expectRefusal(unknown.get(request([id]), ORIGIN), "NotAllowedError", /not given/);
  const right = await TestKey.open({ state: wrong.save(), pin: "cafe\u0301" });
  expect(authData(await right.get(request([id]), ORIGIN)).flags.uv).toBe(true);
});

test("the newest passkey logs in unless another is chosen", async () => {
  const key = await TestKey.open({ pin: PIN });
  const ids: string[] = [];
  for (const name of ["ada", "bob", "eve"]) {
    ids.push((await key.create(creation(HYBRID_87, { ...PASSKEY, ...user(name) }), ORIGIN)).id);
  }
  const loggedIn = async () => (await key.get(request(), ORIGIN)).response.userHandle;
  expect(key.passkeys(RP_ID).map((it) => it.userName)).toEqual(["eve", "bob", "ada"]);
  expect(key.passkeys("other.test")).toEqual([]);
  expect(await loggedIn()).toBe(encoded("eve"));
  for (const choice of [
    { userName: "ada" },
    { userHandle: encoded("ada") },
    { credentialId: ids[0] },
  ]) {
    key.choose(choice);
    expect(await loggedIn()).toBe(encoded("ada"));
    expect((await key.get(request(ids.toReversed()), ORIGIN)).id).toBe(ids[0]);
    await expectRefusal(key.get(request(ids.slice(1)), ORIGIN), "NotAllowedError", /choice/);
  }
  key.choose();
  expect(await loggedIn()).toBe(encoded("eve"));
  expect(() => key.choose("ada" as never)).toThrow(/userName/);
});

test("only a passkey is found without its ID, even by choice", async () => {
  const key = await TestKey.open();
  const { id } = await key.create(creation(), ORIGIN);
  await expectRefusal(key.get(request(), ORIGIN), "NotAllowedError");
  key.choose({ credentialId: id });
  await expectRefusal(key.get(request(), ORIGIN), "NotAllowedError");
  expect((await key.get(request([id]), ORIGIN)).response.userHandle).toBeUndefined();
});

test("a saved key logs in after it is loaded, and makes new credentials", async () => {
  const options = { pin: PIN, seed: 1 };
  const key = await TestKey.open(options);
  const made = await key.create(creation(HYBRID_87, PASSKEY), ORIGIN);
  const state = key.save();
  await key.create(creation(-7, { ...PASSKEY, ...user("bob") }), ORIGIN);
  await key.load(state);
  await expectRefusal(key.load(state.subarray(1)), "TypeError");
  for (const loaded of [key, await TestKey.open({ ...options, state })]) {
    const login = await loaded.get(request(), ORIGIN);
    expect(loginVerdicts(made, login)).toEqual([true, true]);
    expect(authData(login).counter).toBeGreaterThan(authData(made).counter);
    const next = await loaded.create(creation(HYBRID_87, { ...PASSKEY, ...user("eve") }), ORIGIN);
    expect(next.id).not.toBe(made.id);
  }
});

test("a seed repeats a run byte for byte, and nothing else does", async () => {
  async function run(seed?: TestKeyOptions["seed"]) {
    const key = await TestKey.open({ pin: PIN, seed });
    const prf = { eval: { first: "AQ" } };
    const extensions = { prf, largeBlob: { support: "required" } };
    const options = creation(-65644, { ...PASSKEY, attestation: "direct", extensions });
    const made = await key.create(options, ORIGIN);
    const writing = { extensions: { prf, largeBlob: { write: "Ag" } } };
    const login = await key.get(request([made.id], writing), ORIGIN);
    return JSON.stringify([made, login, encoded(key.save())]);
  }
  const runs = await Promise.all([run("a"), run("a"), run("b"), run(0), run(0), run(), run()]);
  expect(runs.map((it) => runs.indexOf(it))).toEqual([0, 0, 2, 3, 3, 5, 6]);
});

test("attestation is given only to a relying party that asks", async () => {
  const issued = issue(test.info().outputPath());
  for (const [attestation, format, certificates] of [
    [undefined, "packed", undefined],
    ["none", "none", undefined],
    ["generated", "packed", 1],
    [issued, "packed", 1],
  ] as const) {
    const key = await TestKey.open({ pin: PIN, attestation });
    const response = await key.create(creation(-7, { attestation: "direct" }), ORIGIN);
    expect([statement(response).fmt, statement(response).x5c?.length]).toEqual([
      format,
      certificates,
    ]);
    expect((await verifyRegistrationResponse({ response, ...EXPECTED })).verified).toBe(true);
    const unasked = await key.create(creation(), ORIGIN);
    expect(statement(unasked).fmt).toBe("none");
    expect(authData(unasked).aaguid).toEqual(new Uint8Array(16));
  }
});

test("a key with few algorithms takes the first of them that is offered", async () => {
  const key = await TestKey.open({ pin: PIN, algorithms: ["ES256", "ML-DSA-65"] });
  const pubKeyCredParams = [HYBRID_87, -49, -7].map((alg) => ({ type: "public-key", alg }));
  const made = await key.create(creation(0, { pubKeyCredParams }), ORIGIN);
  expect(made.response.publicKeyAlgorithm).toBe(-49);
});

test("an aborted registration leaves nothing on the key", async () => {
  const key = await TestKey.open();
  const controller = new AbortController();
  const ceremony = key.create(creation(-7, PASSKEY), ORIGIN, { signal: controller.signal });
  controller.abort();
  await expectRefusal(ceremony, "AbortError");
  expect(key.passkeys(RP_ID)).toEqual([]);
});

test("a long run meets neither the throttle nor a full log", async () => {
  const key = await TestKey.open({ pin: PIN });
  const made = await key.create(creation(-8, PASSKEY), ORIGIN);
  for (let round = 0; round < 400; round++) {
    expect(key.passkeys(RP_ID)).toHaveLength(1);
  }
  expect(loginVerdicts(made, await key.get(request(), ORIGIN))).toEqual([true]);
});
