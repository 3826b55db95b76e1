/** One instance of the firmware's core, as wasm/src/lib.rs exports it. */

import { readFile } from "node:fs/promises";

interface Exports {
  memory: WebAssembly.Memory;
  flash(): number;
  flash_len(): number;
  message(): number;
  message_len(): number;
  power_up(): void;
  ctap2(length: number): number;
  sign_unchecked(idLength: number, length: number): number;
}

const SEED_LENGTH = 32;
const ERASED = 0xff;
const PAGE_LENGTH = 4096;
/** How the store's pages begin. */
const PAGE_SIGNATURE = Buffer.from("nk");

let compiled: Promise<WebAssembly.Module> | undefined;

export class Core {
  readonly #exports: Exports;
  // The module has no allocator, so its memory never grows and these views stay good.
  readonly #flash: Uint8Array;
  readonly #message: Uint8Array;

  /** Plugs in a new key, or one whose flash holds `state`. All its noise comes from `seed`. */
  static async start(seed: Uint8Array, state?: Uint8Array): Promise<Core> {
    compiled ??= readFile(new URL("../core.wasm", import.meta.url)).then(WebAssembly.compile);
    const { exports } = await WebAssembly.instantiate(await compiled);
    return new Core(exports as unknown as Exports, seed, state);
  }

  private constructor(exports: Exports, seed: Uint8Array, state: Uint8Array | undefined) {
    this.#exports = exports;
    this.#flash = new Uint8Array(exports.memory.buffer, exports.flash(), exports.flash_len());
    this.#message = new Uint8Array(exports.memory.buffer, exports.message(), exports.message_len());
    this.#flash.fill(ERASED);
    if (state) {
      // The store would take over anything else, and start as a new key without a word.
      if (state.length !== this.#flash.length || !hasStorePage(state)) {
        throw new TypeError(
          "The state is not what TestKey.save() gave, nor a virtual key's store.",
        );
      }
      this.#flash.set(state);
    }
    this.#message.set(seed);
    exports.power_up();
  }

  get maxMessageLength(): number {
    return this.#message.length;
  }

  /** Answers a CTAP2 request. The response starts with its status. */
  exchange(request: Uint8Array): Uint8Array {
    this.#message.set(request);
    return this.#message.slice(0, this.#exports.ctap2(request.length));
  }

  /** Signs any `data` that starts with the credential's RP ID hash, and gives away its seed. */
  signUnchecked(id: Uint8Array, data: Uint8Array): { seed: Uint8Array; signature: Uint8Array } {
    this.#message.set(id);
    this.#message.set(data, id.length);
    const length = this.#exports.sign_unchecked(id.length, id.length + data.length);
    if (length === 0) {
      throw new Error("The key has no such credential.");
    }
    const seed = this.#message.slice(0, SEED_LENGTH);
    return { seed, signature: this.#message.slice(SEED_LENGTH, length) };
  }

  flash(): Uint8Array<ArrayBuffer> {
    return this.#flash.slice();
  }
}

function hasStorePage(state: Uint8Array): boolean {
  for (let at = 0; at < state.length; at += PAGE_LENGTH) {
    if (PAGE_SIGNATURE.equals(state.subarray(at, at + PAGE_SIGNATURE.length))) {
      return true;
    }
  }
  return false;
}
