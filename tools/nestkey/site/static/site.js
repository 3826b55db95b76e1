// The page. Names and messages only ever enter it as text nodes.

import { api, ceremony } from "./ceremony.js";

const DEFAULT_ALGORITHM = "hybrid-87";
const DONE = { register: "Registered", upgrade: "Upgraded", login: "Logged in" };

const $ = (id) => document.getElementById(id);
const main = document.querySelector("main");
const bytes = (count) => `${count.toLocaleString("en")} B`;
const millis = (ms) => `${ms.toLocaleString("en", { maximumFractionDigits: ms < 10 ? 1 : 0 })} ms`;
let account = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function say(mood, message) {
  $("status").className = mood;
  $("status").textContent = message;
}

/** One thing at a time: the controls are off until `action` ends, and its failure is shown. */
async function act(action) {
  main.ariaBusy = "true";
  for (const button of main.querySelectorAll("button")) button.disabled = true;
  try {
    await action();
  } catch (error) {
    showReport(error);
    say("bad", error.message);
    account = await api("state").then((state) => state.account, () => account);
  }
  for (const button of main.querySelectorAll("button")) button.disabled = false;
  showAccount();
  // In a narrow window the message may be far from the button that caused it.
  if ($("status").className) $("status").scrollIntoView({ block: "nearest" });
  main.ariaBusy = "false";
}

async function run(kind, request) {
  say("waiting", "Touch your security key…");
  $("status").scrollIntoView({ block: "nearest" });
  const outcome = await ceremony(kind, request, $("prf").checked);
  account = outcome.account;
  showReport(outcome);
  say("good", `${DONE[kind]} with ${outcome.report.algorithm}.`);
  $("result").scrollIntoView({ block: "nearest" });
}

const logInWith = (...chosen) => run("login", { name: account.name, credentials: chosen.map(({ id }) => id) });

/** A change to the account takes a fresh login with any credential that passes `suitable`. */
async function authorise(suitable) {
  const shown = account.name;
  ({ account } = await api("state"));
  if (!account) throw new Error("The session has ended. Log in again.");
  if (account.name !== shown) {
    throw new Error(`Another tab has logged in as “${account.name}”, so nothing was changed.`);
  }
  const candidates = account.credentials.filter(suitable);
  if (!candidates.length) throw new Error("The account has no credential left that could confirm this.");
  if (!(account.fresh && candidates.some(({ current }) => current))) await logInWith(...candidates);
}

/** The credentials that would still open the account without this one. */
const outlasts = (removed) => ({ id, accepted, family }) =>
  id !== removed.id && accepted && (family === "hybrid" || !account.refuses_classical);

async function remove(credential) {
  await authorise(outlasts(credential));
  ({ account } = await api("remove", { account: account.name, credential: credential.id }));
  const rest = credential.passkey ? " Its passkey stays on the key until “nestkey passkeys delete” removes it." : "";
  say("good", `Removed ${credential.algorithm} ${credential.tag}.${rest}`);
}

/** Makes `link` save `json`, or hides the words around it if there is none. */
function offer(link, name, json) {
  link.parentElement.hidden = !json;
  if (!json) return;
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob([JSON.stringify(json, null, 2)], { type: "application/json" }));
  link.download = name;
}

function showReport({ report, kind, browserMs, json, prf }) {
  offer($("download"), kind === "login" ? "login.json" : "registration.json", json);
  offer($("download-registration"), "registration.json", report?.registration);
  $("halves").replaceChildren(...(report ? [nestedHalves(report.verdict)] : []));
  const figures = !report ? {} : {
    Algorithm: report.algorithm,
    Kind: report.family,
    "PIN checked": report.user_verified ? "yes" : "no",
    Signature: report.signature_bytes ? bytes(report.signature_bytes) : "none",
    "Public key": bytes(report.public_key_bytes),
    "Credential ID": bytes(report.credential_id_bytes),
    "Browser and key": browserMs && millis(browserMs),
    Verification: millis(report.verify_ms),
    Counter: report.counter ? String(report.counter) : "0 (none kept)",
    "Backup eligible (BE)": report.backup_eligible ? "yes" : "no",
    "Backed up (BS)": report.backed_up ? "yes" : "no",
    [kind === "login" ? "Secret’s hash" : "PRF"]: prf,
  };
  $("figures").replaceChildren(
    ...Object.entries(figures)
      .filter(([, value]) => value)
      .map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))),
  );
}

/** Each half is drawn around the one that it signs. */
function nestedHalves({ halves, note }) {
  if (!halves.length) return element("p", { className: "note" }, `${note[0].toUpperCase()}${note.slice(1)}.`);
  return halves.reduce(
    (inner, { name, size, valid }) =>
      element(
        "div",
        { className: `half ${valid ? "valid" : "invalid"}` },
        element("b", {}, name),
        element("span", {}, bytes(size)),
        element("strong", {}, valid ? "✓ verified" : "✗ failed"),
        inner,
      ),
    null,
  );
}

function showAccount() {
  $("account").hidden = !account;
  if (!account) return;
  $("account-name").textContent = account.name;
  $("credentials").replaceChildren(...account.credentials.map(credentialRow));
  const hasHybrid = account.credentials.some(({ family }) => family === "hybrid");
  $("policy").disabled = !hasHybrid;
  $("policy").textContent = account.refuses_classical ? "Accept them again" : "Refuse them";
  $("policy-note").textContent = account.refuses_classical
    ? "Refused: breaking ECDSA or Ed25519 no longer opens this account."
    : `Accepted. ${hasHybrid ? "A hybrid login can change that." : "Add a hybrid before refusing them."}`;
}

function credentialRow(credential) {
  const { algorithm, tag, added, family, passkey, current, accepted } = credential;
  const date = added && new Date(added * 1000).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const notes = [tag, family, passkey && "passkey", date && `added ${date}`, current && "this session", !accepted && "refused"];
  const button = (label, className, enabled, action) => {
    const properties = { type: "button", className: `small ${className}`, disabled: !enabled, onclick: () => act(action) };
    const node = element("button", { ...properties, ariaLabel: `${label}: ${algorithm} ${tag}` }, label);
    node.dataset.algorithm = algorithm;
    return node;
  };
  return element(
    "li",
    {},
    element("b", {}, algorithm),
    element("span", {}, notes.filter(Boolean).join(" · ")),
    button("Log in", "log-in", accepted, () => logInWith(credential)),
    button("Remove", "remove", account.credentials.some(outlasts(credential)), () => remove(credential)),
  );
}

function showAlgorithms(algorithms) {
  for (const { name, family } of algorithms) {
    const checked = name === DEFAULT_ALGORITHM;
    const radio = element("input", { type: "radio", name: "algorithm", value: name, checked });
    document.querySelector(`[data-family="${family}"]`).append(element("label", { className: "pill" }, radio, name));
    if (family === "hybrid") $("upgrade-algorithm").append(new Option(name, name, checked, checked));
  }
}

$("register").onclick = () =>
  act(() =>
    run("register", {
      name: $("name").value,
      algorithm: new FormData($("try")).get("algorithm"),
      passkey: $("passkey").checked,
    }),
  );

$("try").onsubmit = (event) => {
  event.preventDefault();
  act(() => run("login", { name: $("name").value }));
};

$("upgrade").onclick = () =>
  act(async () => {
    await authorise(({ accepted }) => accepted);
    const { passkey } = account.credentials.find(({ current }) => current);
    await run("upgrade", { account: account.name, algorithm: $("upgrade-algorithm").value, passkey });
  });

$("policy").onclick = () =>
  act(async () => {
    const refuse = !account.refuses_classical;
    await authorise(({ family }) => family === "hybrid");
    ({ account } = await api("policy", { account: account.name, refuse_classical: refuse }));
    say("good", `This account now ${refuse ? "refuses" : "accepts"} classical logins.`);
  });

$("logout").onclick = () =>
  act(async () => {
    ({ account } = await api("logout", {}));
    showReport({});
    say("", "Logged out.");
  });

act(async () => {
  const state = await api("state");
  showAlgorithms(state.algorithms);
  account = state.account;
});
