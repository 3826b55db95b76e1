/** Times a login with each algorithm: `TestKey.get()` from the options to the response. */

import { type AlgorithmName, COSE } from "./algorithms.js";
import { TestKey } from "./key.js";

const LOGINS = 100;
const LIMIT_MS = 20;
const ORIGIN = "https://example.org";

/** The times of logins with a passkey and the PIN, in order of length. None is left out. */
async function time(alg: number): Promise<{ elapsed: number[]; cpuMean: number }> {
  const key = await TestKey.open({ pin: "246810", seed: "benchmark" });
  await key.create(
    {
      rp: { name: "Example" },
      user: { id: "AQ", name: "name", displayName: "Name" },
      challenge: "AAAA",
      pubKeyCredParams: [{ type: "public-key", alg }],
      authenticatorSelection: { residentKey: "required" },
    },
    ORIGIN,
  );
  const elapsed: number[] = [];
  const before = process.cpuUsage();
  while (elapsed.length < LOGINS) {
    const start = performance.now();
    await key.get({ challenge: "AAAA", userVerification: "required" }, ORIGIN);
    elapsed.push(performance.now() - start);
  }
  const { user, system } = process.cpuUsage(before);
  return { elapsed: elapsed.sort((a, b) => a - b), cpuMean: (user + system) / 1000 / LOGINS };
}

const rows: Partial<Record<AlgorithmName, object>> = {};
const round = (ms = Number.NaN) => Number(ms.toFixed(1));
for (const [name, alg] of Object.entries(COSE)) {
  const { elapsed, cpuMean } = await time(alg);
  rows[name as AlgorithmName] = {
    median: round(elapsed[LOGINS / 2]),
    "95th percentile": round(elapsed[LOGINS * 0.95]),
    "mean CPU time": round(cpuMean),
  };
}
console.log(`Milliseconds for a login, over ${LOGINS}, in Node ${process.versions.node}.`);
console.table(rows);
console.log(`The limit for hybrid-87 is ${LIMIT_MS} ms.`);
