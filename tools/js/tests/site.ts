/** A site with a sign-up and a login page, on the real SimpleWebAuthn for browser and server. */

import { readFileSync } from "node:fs";
import type { BrowserContext, Frame, Page } from "@playwright/test";
import * as server from "nestkey/simplewebauthn";
import { ORIGIN, RP_ID } from "./support.js";

export const TOP_ORIGIN = "https://top.test";

const bundle = new URL(
  "../node_modules/@simplewebauthn/browser/dist/bundle/index.umd.min.js",
  import.meta.url,
);
const PAGE = `<!doctype html>
<input aria-label="Name" autocomplete="username webauthn">
<button onclick="run('register')">Register</button>
<button onclick="run('login')">Log in</button>
<output></output>
<script>${readFileSync(bundle, "utf8")}</script>
<script>
  const { startRegistration, startAuthentication } = SimpleWebAuthnBrowser;
  const output = document.querySelector("output");
  const post = (path, body) =>
    fetch(path, { method: "POST", body: JSON.stringify(body) }).then((it) => it.json());
  async function run(step, useBrowserAutofill) {
    output.value = "";
    try {
      const optionsJSON = await post("/" + step + "/begin", document.querySelector("input").value);
      const start = step === "login" ? startAuthentication : startRegistration;
      const ceremony = start({ optionsJSON, useBrowserAutofill });
      output.value = "waiting";
      output.value = await post("/" + step + "/finish", await ceremony);
    } catch (error) {
      if (error.name !== "AbortError") output.value = error.name;
    }
  }
  if (location.search === "?autofill") run("login", true);
</script>`;

/** Answers all of a context's requests. `/frame?allow=...` holds the site in a frame. */
export async function serve(context: BrowserContext): Promise<void> {
  const accounts = new Map<string, { name: string; credential: server.WebAuthnCredential }>();
  let [challenge, name] = ["", ""];
  const expected = () => ({
    expectedChallenge: challenge,
    expectedOrigin: ORIGIN,
    expectedRPID: RP_ID,
  });

  const steps: Record<string, (body: never) => Promise<unknown>> = {
    "/register/begin": async (userName: string) => {
      const own = [...accounts.values()].filter((it) => it.name === userName);
      const excludeCredentials = own.map(({ credential }) => ({ id: credential.id }));
      const options = await server.generateRegistrationOptions({
        rpName: "Site",
        rpID: RP_ID,
        userName,
        excludeCredentials,
        attestationType: "direct",
      });
      [challenge, name] = [options.challenge, userName];
      return options;
    },
    "/register/finish": async (response: server.RegistrationResponseJSON) => {
      const { registrationInfo } = await server.verifyRegistrationResponse({
        response,
        ...expected(),
      });
      if (!registrationInfo) {
        return "refused";
      }
      accounts.set(response.id, { name, credential: registrationInfo.credential });
      return `registered with ${response.response.publicKeyAlgorithm}`;
    },
    "/login/begin": async () => {
      const options = await server.generateAuthenticationOptions({ rpID: RP_ID });
      challenge = options.challenge;
      return options;
    },
    "/login/finish": async (response: server.AuthenticationResponseJSON) => {
      const account = accounts.get(response.id);
      const options = { response, ...expected(), expectedTopOrigin: TOP_ORIGIN };
      const result =
        account && (await server.verifyAuthenticationResponse({ ...options, ...account }));
      return result?.verified ? `hello ${account?.name}` : "refused";
    },
  };

  await context.route("**", async (route) => {
    const { pathname, searchParams } = new URL(route.request().url());
    const step = steps[pathname];
    if (step) {
      const json = await step(route.request().postDataJSON() as never).catch(() => "refused");
      return route.fulfill({ json });
    }
    const frame = `<iframe src="${ORIGIN}/${searchParams.get("page") ?? ""}" allow="${searchParams.get("allow") ?? ""}"></iframe>`;
    return route.fulfill({ contentType: "text/html", body: pathname === "/frame" ? frame : PAGE });
  });
}

export async function press(
  page: Page | Frame,
  button: "Register" | "Log in",
  name = "",
): Promise<void> {
  await page.getByLabel("Name").fill(name);
  await page.getByRole("button", { name: button }).click();
}
