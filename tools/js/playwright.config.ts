import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  forbidOnly: true,
  workers: 1,
  reporter: "dot",
  timeout: 120_000,
  expect: { timeout: 30_000 },
  // What is built runs as it is, like a package that is installed.
  build: { external: ["**/dist/**"] },
  use: {
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
      // The tests answer every request themselves.
      args: ["--host-resolver-rules=MAP * ~NOTFOUND"],
    },
  },
});
