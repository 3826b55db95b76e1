/** What a page and the test's process say to each other. */

import type {
  AuthenticationResponseJSON,
  CreationOptionsJSON,
  RegistrationResponseJSON,
  RequestOptionsJSON,
} from "../client/json.js";

export type Call = { origin: string; isCrossOrigin: boolean; checkOnly?: boolean } & (
  | { method: "create"; options: CreationOptionsJSON }
  | { method: "get"; options: RequestOptionsJSON }
);

export interface Refusal {
  name: string;
  message: string;
}

export interface Answer {
  credential?: RegistrationResponseJSON | AuthenticationResponseJSON;
  refusal?: Refusal;
  /** How long to wait before the refusal. The page waits, so that Playwright's clock applies. */
  waitMs?: number;
}

/** What a page's window has under {@link Installation.autofill} while a conditional login waits. */
export type Autofill = () => Promise<{ refusal?: Refusal }>;

export interface Installation {
  /** The name of the function that takes a {@link Call}. */
  binding: string;
  autofill: string;
  isPlatform: boolean;
}
