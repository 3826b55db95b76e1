import { createRequire } from "node:module";
import { expect, test } from "@playwright/test";
import * as library14 from "@simplewebauthn/server";
import { decode, encode } from "cborg";
import { type RegistrationResponseJSON, TestKey } from "nestkey/key";
import * as adapter14 from "nestkey/simplewebauthn";
import { verify } from "nestkey/verifier";
import * as library13 from "simplewebauthn-13";
import * as helpers13 from "simplewebauthn-13/helpers";
import { type Adapted, adapt } from "../dist/verify/adapter.js";
import {
  authData,
  bytes,
  creation,
  EXPECTED,
  encoded,
  HYBRID_87,
  HYBRIDS,
  issue,
  ORIGIN,
  PIN,
  RP_ID,
  request,
  testData,
} from "./support.js";

type Library = typeof library14;

const require = createRequire(import.meta.url);
const vectors = testData("ceremony-vectors.json");
const DIRECT = { attestation: "direct" };
const LIBRARIES: [string, Library, Adapted][] = [
  ["14", library14, adapter14],
  ["14 by require", require("@simplewebauthn/server"), require("nestkey/simplewebauthn")],
  [
    "13",
    library13 as unknown as Library,
    adapt(library13 as unknown as Library, helpers13 as never),
  ],
];

/** A result, or the message of the error in its place. */
async function outcome<T>(verifying: Promise<T>): Promise<T | { verified: false; error: string }> {
  return verifying.catch((error) => ({ verified: false, error: error.message }));
}

function withObject(
  made: RegistrationResponseJSON,
  change: (object: Record<string, never>) => object,
) {
  const object = decode(bytes(made.response.attestationObject));
  const attestationObject = encoded(encode({ ...object, ...change(object) }));
  return { ...made, response: { ...made.response, attestationObject } };
}

test("every signature vector gets its verdict", () => {
  const hex = (text: string) => Buffer.from(text, "hex");
  for (const group of testData("hybrid-vectors.json").groups) {
    for (const { comment, valid, message, signature } of group.tests) {
      const check = () => verify(hex(group.cose_key), hex(message), hex(signature));
      if (valid) {
        expect(check, comment).not.toThrow();
      } else {
        expect(check, comment).toThrow(/half of the signature|two halves/);
      }
    }
  }
  const es256 = bytes(vectors.groups[0].publicKey);
  expect(() => verify(es256, es256, es256)).toThrow(/not a hybrid/);
});

test("the adapter exports all that the library does", () => {
  for (const [, library, adapter] of LIBRARIES.slice(0, 2)) {
    expect(Object.keys(adapter).sort()).toEqual(
      [...Object.keys(library), "HYBRID_ALGORITHMS"].sort(),
    );
    expect((adapter as Library).SettingsService).toBe(library.SettingsService);
  }
  expect(adapter14.HYBRID_ALGORITHMS).toEqual(HYBRIDS);
});

for (const [version, library, adapter] of LIBRARIES) {
  test.describe(`SimpleWebAuthn ${version}`, () => {
    const trust = (...certificates: string[]) =>
      library.SettingsService.setRootCertificates({ identifier: "packed", certificates });
    const register = (response: RegistrationResponseJSON, more = {}) =>
      adapter.verifyRegistrationResponse({ response, ...EXPECTED, ...more });
    test.afterEach(() => trust());

    async function registered(alg = HYBRID_87) {
      const key = await TestKey.open({ pin: PIN });
      const made = await key.create(creation(alg, DIRECT), ORIGIN);
      const { registrationInfo } = await register(made);
      const credential = registrationInfo?.credential as library14.WebAuthnCredential;
      const logIn = async (more = {}) => {
        const response = await key.get(request([made.id]), ORIGIN);
        return adapter.verifyAuthenticationResponse({ response, credential, ...EXPECTED, ...more });
      };
      return { key, made, registrationInfo, credential, logIn };
    }

    for (const group of vectors.groups) {
      const isHybrid = HYBRIDS.includes(group.alg);
      const claim = isHybrid ? "get their verdicts" : "get what the library alone gives";

      test(`the ceremony vectors of ${group.name} ${claim}`, async () => {
        trust(vectors.attestationRoot);
        const policy = {
          expectedOrigin: vectors.origin,
          expectedRPID: vectors.rpId,
          requireUserVerification: false,
        };
        const credential = {
          id: group.credentialId,
          publicKey: bytes(group.publicKey),
          counter: group.storedSignCount,
        };
        for (const { comment, valid, challenge, response } of group.registrations) {
          const options = {
            response,
            expectedChallenge: challenge,
            supportedAlgorithmIDs: [group.alg],
            ...policy,
          };
          const result = await outcome(adapter.verifyRegistrationResponse(options));
          if (!isHybrid) {
            expect(result, comment).toEqual(
              await outcome(library.verifyRegistrationResponse(options)),
            );
          } else if (valid) {
            const attestationObject = bytes(response.response.attestationObject);
            const { fmt } = decode(attestationObject);
            const stored = { id: credential.id, publicKey: credential.publicKey };
            expect(result, comment).toMatchObject({
              verified: true,
              registrationInfo: { fmt, attestationObject, credential: stored },
            });
          } else {
            expect(result.verified, comment).toBe(false);
            expect(result, comment).not.toHaveProperty("registrationInfo");
          }
        }
        for (const { comment, valid, challenge, response } of group.logins) {
          const options = { response, expectedChallenge: challenge, credential, ...policy };
          const result = await outcome(adapter.verifyAuthenticationResponse(options));
          if (isHybrid) {
            expect(result.verified, comment).toBe(valid);
          } else {
            expect(result, comment).toEqual(
              await outcome(library.verifyAuthenticationResponse(options)),
            );
          }
        }
      });
    }

    test("the hybrids are offered first, unless the site has its own list", async () => {
      const offered = async (by: Adapted, supportedAlgorithmIDs?: number[]) => {
        const site = { rpName: "Site", rpID: RP_ID, userName: "ada", supportedAlgorithmIDs };
        return (await by.generateRegistrationOptions(site)).pubKeyCredParams.map((it) => it.alg);
      };
      expect(await offered(adapter)).toEqual([...HYBRIDS, ...(await offered(library))]);
      expect(await offered(adapter, [-7, -65644])).toEqual([-7, -65644]);
    });

    test("the real key is stored, and logs in, which it cannot with the library alone", async () => {
      const { key, made, registrationInfo, credential, logIn } = await registered();
      expect(credential.publicKey).toEqual(authData(made).credentialPublicKey);
      expect(registrationInfo?.attestationObject).toEqual(bytes(made.response.attestationObject));
      const stored = structuredClone(credential);
      const { verified, authenticationInfo } = await logIn();
      expect([verified, authenticationInfo.credentialID]).toEqual([true, made.id]);
      expect(authenticationInfo.newCounter).toBeGreaterThan(credential.counter);
      expect(credential).toEqual(stored);
      const response = await key.get(request([made.id]), ORIGIN);
      const alone = library.verifyAuthenticationResponse({ response, credential, ...EXPECTED });
      expect((await outcome(alone)).verified).toBe(false);
    });

    test("a stored key may have any form that the library takes for ES256", async () => {
      for (const alg of [-7, HYBRID_87]) {
        const { credential, logIn } = await registered(alg);
        const key = credential.publicKey;
        const inAPool = Buffer.concat([key, key]).subarray(key.length);
        for (const publicKey of [inAPool, key.slice().buffer, [...key]]) {
          expect((await logIn({ credential: { ...credential, publicKey } })).verified).toBe(true);
        }
      }
    });

    test("the site's list of algorithms holds, and the stand-in admits no ES256 key", async () => {
      const key = await TestKey.open({ pin: PIN });
      for (const attestation of ["direct", "none"]) {
        for (const [alg, supportedAlgorithmIDs] of [
          [HYBRID_87, [-7]],
          [HYBRID_87, []],
          [-65644, [HYBRID_87, -7]],
          [-7, HYBRIDS],
        ] as const) {
          const made = await key.create(creation(alg, { attestation }), ORIGIN);
          await expect(register(made, { supportedAlgorithmIDs })).rejects.toThrow(
            `Unexpected public key alg "${alg}"`,
          );
          expect((await register(made, { supportedAlgorithmIDs: [alg] })).verified).toBe(true);
        }
      }
    });

    test("the library still checks the challenge, once, and the origin, flags and counter", async () => {
      const { key, made, logIn } = await registered();
      for (const [wrong, message] of [
        [{ expectedChallenge: "b3RoZXI" }, /challenge/],
        [{ expectedOrigin: "https://other.test" }, /origin/],
        [{ expectedRPID: "other.test" }, /RP ID/],
      ] as const) {
        await expect(register(made, wrong)).rejects.toThrow(message);
        await expect(logIn(wrong)).rejects.toThrow(message);
      }
      for (const [fault, message] of [
        ["user-not-present", /not present/],
        ["user-not-verified", /could not be verified/],
        ["counter-goes-back", /counter/],
      ] as const) {
        key.failNext(fault);
        await expect(logIn()).rejects.toThrow(message);
      }
      let asked = 0;
      const once = { expectedChallenge: () => ++asked > 0 };
      expect([(await register(made, once)).verified, (await logIn(once)).verified, asked]).toEqual([
        true,
        true,
        2,
      ]);
    });

    test("both halves are checked", async () => {
      const { key, logIn } = await registered();
      for (const fault of ["bad-ecdsa", "bad-ml-dsa", "missing-ecdsa", "missing-ml-dsa"] as const) {
        key.failNext(fault);
        expect((await logIn()).verified, fault).toBe(false);
        key.failNext(fault);
        const made = await key.create(creation(HYBRID_87, DIRECT), ORIGIN);
        expect(await register(made), fault).toEqual({ verified: false });
      }
      expect((await logIn()).verified).toBe(true);
    });

    test("the bytes that are verified are those that the library checks", async () => {
      const { key, made, credential } = await registered();
      const signed = await key.get(request([made.id], { challenge: "b2xk" }), ORIGIN);
      const fresh = await key.get(request([made.id]), ORIGIN);
      for (const field of ["clientDataJSON", "authenticatorData", "signature"] as const) {
        const response = {
          ...fresh,
          response: { ...fresh.response, [field]: signed.response[field] },
        };
        const options = { response, credential, ...EXPECTED, expectedChallenge: () => true };
        expect((await adapter.verifyAuthenticationResponse(options)).verified, field).toBe(false);
      }
      // The copies beside the attestation object count for nothing, as in the library.
      const other = await key.create(creation(-7, DIRECT), ORIGIN);
      const { attestationObject } = made.response;
      const mixed = await register({ ...made, response: { ...other.response, attestationObject } });
      expect(mixed.registrationInfo?.credential.publicKey).toEqual(credential.publicKey);
    });

    test("a certificate must be sound, lead to the site's roots, and cover the real key", async () => {
      const issued = issue(test.info().outputPath("trusted"));
      const unfit = issue(test.info().outputPath("unfit"), "Sales");
      const attest = async (attestation: typeof issued) =>
        (await TestKey.open({ pin: PIN, attestation })).create(creation(HYBRID_87, DIRECT), ORIGIN);
      const made = await attest(issued);
      trust(issued.root);
      expect((await register(made)).registrationInfo?.fmt).toBe("packed");
      const { authData } = decode(bytes((await attest(issued)).response.attestationObject));
      expect(await register(withObject(made, () => ({ authData })))).toEqual({ verified: false });
      trust(unfit.root);
      await expect(register(made)).rejects.toThrow(/Packed/);
      await expect(register(await attest(unfit))).rejects.toThrow(/OU/);
    });

    test("a site that demands metadata refuses a certificate that has none", async () => {
      const key = await TestKey.open({ pin: PIN, attestation: "generated" });
      const made = await key.create(creation(HYBRID_87, DIRECT), ORIGIN);
      const demand = (verificationMode: "strict" | "permissive") =>
        library.MetadataService.initialize({ mdsServers: [], verificationMode });
      await demand("strict");
      await expect(register(made)).rejects.toThrow(/No metadata statement/);
      await demand("permissive");
      expect((await register(made)).verified).toBe(true);
    });

    test("an attestation that cannot be checked is refused, and never becomes none", async () => {
      const { made } = await registered();
      for (const fmt of ["tpm", "fido-u2f", "apple", "android-key", "unheard-of"]) {
        await expect(register(withObject(made, () => ({ fmt })))).rejects.toThrow(/attested as/);
      }
      await expect(register(withObject(made, () => ({ fmt: "none" })))).rejects.toThrow(
        /unexpected attestation/,
      );
      for (const x5c of [[], null, 0, ""]) {
        const changed = withObject(made, ({ attStmt }) => ({
          attStmt: Object.assign({ x5c }, attStmt),
        }));
        await expect(register(changed)).rejects.toThrow(/no certificate/);
      }
      await expect(register(withObject(made, () => ({ attStmt: {} })))).rejects.toThrow(
        /Self attestation/,
      );
    });

    test("a key that only claims to be a hybrid is not stored", async () => {
      const key = await TestKey.open({ pin: PIN });
      for (const [alg, from, to] of [
        // An ES256 key under the hybrid's number, a length in needless bytes, and a fourth member.
        [-7, "a501020326", "a50102033a00010096"],
        [HYBRID_87, "20590a61", "205a00000a61"],
        [HYBRID_87, "a30107033a", "a401070240033a"],
      ] as const) {
        const made = await key.create(creation(alg), ORIGIN);
        const hex = Buffer.from(bytes(made.response.authenticatorData)).toString("hex");
        expect(hex).toContain(from);
        const changed = withObject(made, () => ({
          authData: Buffer.from(hex.replace(from, to), "hex"),
        }));
        await expect(register(changed)).rejects.toThrow(/canonical CBOR|Leftover bytes/);
      }
    });
  });
}
