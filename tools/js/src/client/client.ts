/** A browser, its user and a key. Nothing here waits, so ceremonies cannot interleave. */

import { CtapError, Status } from "../device/ctap.js";
import { type Device, UserError } from "../device/device.js";
import { type Ceremony, notAllowed } from "./ceremony.js";
import type { Passkey } from "./credentials.js";
import { type Fault, ScriptError } from "./faults.js";
import type { Attachment } from "./json.js";

/** What a ceremony gives when no key is there. Its caller then waits, as a browser does. */
export const ABSENT = Symbol("absent");
export const TIMED_OUT = "The wait for a key timed out.";

/** WebAuthn's recommended default, and the top of its recommended range. */
const DEFAULT_TIMEOUT_MS = 300_000;
const MAX_TIMEOUT_MS = 600_000;

export function timeoutOf(options: { timeout?: number }): number {
  return Math.min(options.timeout ?? DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS);
}

/** The client behind each `TestKey`, for the Playwright fixture. */
export const clients = new WeakMap<object, Client>();

export class Client {
  /** One for each of the next ceremonies. */
  readonly faults: Fault[] = [];
  /** A page may swallow these, so the fixture reports them at the end of the test. */
  readonly scriptErrors: ScriptError[] = [];
  choice: Partial<Passkey> | undefined;

  constructor(
    public device: Device,
    readonly attachment: Attachment,
  ) {}

  /** A ceremony that fails of itself leaves its fault for the next one. */
  run<Result>(ceremony: Ceremony<Result>): Result | typeof ABSENT {
    const [fault] = this.faults;
    if (fault === "cancel" || fault === "timeout") {
      this.faults.shift();
      throw notAllowed(fault === "cancel" ? "The user cancelled." : TIMED_OUT);
    }
    const { device, attachment, choice } = this;
    try {
      const result = fault === "absent" ? ABSENT : ceremony({ device, attachment, choice, fault });
      this.faults.shift();
      return result;
    } catch (error) {
      if (error instanceof ScriptError) {
        this.faults.shift();
        this.scriptErrors.push(error);
      }
      throw asBrowserError(error);
    }
  }
}

/** A browser tells a site of one refusal alone by name. We also give the cause in the message. */
function asBrowserError(error: unknown): unknown {
  if (error instanceof CtapError && error.status === Status.CREDENTIAL_EXCLUDED) {
    return new DOMException(error.message, "InvalidStateError");
  }
  return error instanceof CtapError || error instanceof UserError
    ? notAllowed(error.message)
    : error;
}
