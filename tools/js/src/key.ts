/** A security key for tests: nestkey's own core as WebAssembly, with a browser's part around it. */

import { setTimeout } from "node:timers/promises";
import { isUint8Array } from "node:util/types";
import type { AlgorithmName } from "./algorithms.js";
import { type Ceremony, notAllowed } from "./client/ceremony.js";
import { ABSENT, Client, clients, TIMED_OUT, timeoutOf } from "./client/client.js";
import { prepareCreate } from "./client/create.js";
import { listPasskeys, type Passkey } from "./client/credentials.js";
import { FAULTS, type Fault } from "./client/faults.js";
import { prepareGet } from "./client/get.js";
import type {
  Attachment,
  AuthenticationResponseJSON,
  CreationOptionsJSON,
  RegistrationResponseJSON,
  RequestOptionsJSON,
} from "./client/json.js";
import { Device } from "./device/device.js";
import { type Attestation, setAlgorithms, setAttestation } from "./device/settings.js";

export type {
  AlgorithmName,
  Attestation,
  AuthenticationResponseJSON,
  CreationOptionsJSON,
  Fault,
  Passkey,
  RegistrationResponseJSON,
  RequestOptionsJSON,
};

export interface TestKeyOptions {
  /** The PIN that the user enters. A key that has none is given this one. */
  pin?: string;
  /** With the same seed and the same requests, every response is the same. */
  seed?: string | number | Uint8Array;
  /** What {@link TestKey.save} gave, or the store file of a virtual key. */
  state?: Uint8Array;
  /** The algorithms that the key offers for new credentials. A new key offers all eight. */
  algorithms?: readonly AlgorithmName[];
  /** What a relying party gets if it asks for attestation. A new key attests itself. */
  attestation?: Attestation;
  /** With `"platform"`, the key passes for one that is built into the computer. */
  attachment?: Attachment;
}

const OPTIONS = ["pin", "seed", "state", "algorithms", "attestation", "attachment"];

export interface CeremonyOptions {
  signal?: AbortSignal;
  /** The top page's origin, for a ceremony in a frame from another origin. */
  topOrigin?: string;
}

export class TestKey {
  readonly #client: Client;
  readonly #options: TestKeyOptions;

  static async open(options: TestKeyOptions = {}): Promise<TestKey> {
    const { attachment = "cross-platform" } = options;
    const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
    if (unknown !== undefined) {
      throw new TypeError(`"${unknown}" is not an option. They are ${OPTIONS.join(", ")}.`);
    }
    if (attachment !== "cross-platform" && attachment !== "platform") {
      throw new TypeError('The attachment is "cross-platform" or "platform".');
    }
    return new TestKey(new Client(await start(options), attachment), { ...options });
  }

  private constructor(client: Client, options: TestKeyOptions) {
    this.#client = client;
    this.#options = options;
    clients.set(this, client);
  }

  /** Registers, as `navigator.credentials.create()` would on a page from `origin`. */
  async create(
    options: CreationOptionsJSON,
    origin: string,
    { signal, topOrigin }: CeremonyOptions = {},
  ): Promise<RegistrationResponseJSON> {
    return this.#run(prepareCreate(options, { origin, topOrigin }), timeoutOf(options), signal);
  }

  /** Logs in, as `navigator.credentials.get()` would on a page from `origin`. */
  async get(
    options: RequestOptionsJSON,
    origin: string,
    { signal, topOrigin }: CeremonyOptions = {},
  ): Promise<AuthenticationResponseJSON> {
    return this.#run(prepareGet(options, { origin, topOrigin }), timeoutOf(options), signal);
  }

  /** The passkeys that the key holds for a relying party, newest first. */
  passkeys(rpId: string): Passkey[] {
    return listPasskeys(this.#client.device, rpId);
  }

  /** From now on, logs in with the credential that fits. With no argument, with the newest again. */
  choose(passkey?: Partial<Passkey>): void {
    const { credentialId, userHandle, userName } = passkey ?? {};
    if (passkey !== undefined && (credentialId ?? userHandle ?? userName) === undefined) {
      throw new TypeError("Choose by { credentialId }, { userHandle } or { userName }.");
    }
    this.#client.choice = passkey && { credentialId, userHandle, userName };
  }

  /** Makes the next ceremony go wrong. Further calls script the ceremonies after it. */
  failNext(fault: Fault): void {
    if (!FAULTS.includes(fault)) {
      throw new TypeError(`The faults are ${FAULTS.join(", ")}.`);
    }
    this.#client.faults.push(fault);
  }

  /** All that the key keeps, its secrets included, in the format of a virtual key's store file. */
  save(): Uint8Array<ArrayBuffer> {
    return this.#client.device.core.flash();
  }

  /** Starts again from a saved state, with the options that this key was opened with. */
  async load(state: Uint8Array): Promise<void> {
    this.#client.device = await start({ ...this.#options, state: checked(state) });
  }

  async #run<T>(ceremony: Ceremony<T>, timeoutMs: number, signal?: AbortSignal): Promise<T> {
    // A caller that aborts straight after its call is in time, as it is in a browser.
    await Promise.resolve();
    signal?.throwIfAborted();
    const result = this.#client.run(ceremony);
    if (result !== ABSENT) {
      return result;
    }
    await setTimeout(timeoutMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
    throw notAllowed(TIMED_OUT);
  }
}

async function start(options: TestKeyOptions): Promise<Device> {
  const state = options.state === undefined ? undefined : checked(options.state);
  const device = await Device.start(options, state);
  if (options.algorithms) {
    setAlgorithms(device, options.algorithms);
  }
  if (options.attestation) {
    setAttestation(device, options.attestation);
  }
  return device;
}

function checked(state: Uint8Array): Uint8Array {
  if (!isUint8Array(state)) {
    throw new TypeError("The state is the bytes that TestKey.save() gave.");
  }
  return state;
}
