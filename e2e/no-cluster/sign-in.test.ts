import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { waitFor } from "#core/support/wait";
import { TestProvider } from "#features/oauth/testing/test-provider";
import { addUser, listTokens } from "#features/users/client";
import { launchChromium, NO_CHROMIUM } from "../support/chromium.ts";
import { ConsoleTab } from "../support/console-tab.ts";
import { programPath } from "../support/programs.ts";
import { ServerProcess } from "../support/server-process.ts";
import { Site, uniqueName } from "../support/site.ts";
import { PASSWORD } from "../support/user.ts";

describe.skipIf(NO_CHROMIUM)("signing in with a browser", () => {
  let site: Site;
  let provider: TestProvider;
  let server: ServerProcess;
  let browser: Browser;
  beforeAll(async () => {
    [site, provider, browser] = await Promise.all([Site.create(), TestProvider.start(), launchChromium()]);
    server = await ServerProcess.start(site.data, ["--config", await site.file("berth.yaml", provider.config())]);
    provider.serve(server.connection.url);
    provider.accounts.set("1001", { preferred_username: "ann", groups: ["dev"] });
    // `oc` gives up if it cannot start a browser.
    await chmod(await site.file("xdg-open", "#!/bin/sh\n"), 0o755);
    await addUser(await site.kube(), "bob", undefined, PASSWORD);
    return () => Promise.all([browser.close(), provider.close(), server.stop()]).then(() => site.destroy());
  });

  /** Runs `oc login --web`, and opens the address that it would. */
  async function startLogin() {
    const KUBECONFIG = join(site.scratch, uniqueName("web"));
    const args = ["login", server.connection.url, "--web", `--certificate-authority=${site.caFile}`];
    const child = spawn(await programPath("oc"), args, { env: { KUBECONFIG, HOME: site.scratch, PATH: site.scratch } });
    onTestFinished(() => void child.kill());
    let output = "";
    for (const stream of [child.stdout, child.stderr])
      stream.on("data", (chunk) => {
        output += chunk;
      });
    const result = once(child, "close").then(([code]) => ({ code, output }));
    const tab = await ConsoleTab.open(
      browser,
      await waitFor("an address", async () => /https:\S+(?=\n)/.exec(output)?.[0]),
    );
    return { tab, result, whoami: () => site.must("oc", ["whoami"], { env: { KUBECONFIG } }) };
  }

  async function typePassword(tab: ConsoleTab, password: string): Promise<void> {
    await tab.page.getByLabel("User name").fill("bob");
    await tab.page.getByLabel("Password").fill(password);
    await tab.button("Sign in").click();
  }

  async function useProvider(tab: ConsoleTab, choice: "Continue" | "Refuse"): Promise<void> {
    await tab.button("Sign in with Corp").click();
    await tab.page.getByLabel("Account").fill("1001");
    await tab.button(choice).click();
  }

  test("oc login --web takes a password", async () => {
    const { tab, result, whoami } = await startLogin();
    await typePassword(tab, "a guess");
    await tab.waitForText("The name or the password is wrong");
    expect(await tab.a11yProblems()).toEqual([]);
    await typePassword(tab, PASSWORD);
    expect(await result).toMatchObject({ code: 0 });
    expect(await whoami()).toBe("bob");
  });

  test("oc login --web goes through the provider, and ends when that refuses", async () => {
    const [accepted, refused] = await Promise.all([startLogin(), startLogin()]);
    await Promise.all([useProvider(accepted.tab, "Continue"), useProvider(refused.tab, "Refuse")]);
    expect(await accepted.result).toMatchObject({ code: 0 });
    expect(await accepted.whoami()).toBe("ann");
    expect(await site.oc("get", "group/dev", "-o", "jsonpath={.users}")).toBe('["ann"]');
    expect(await refused.result).toMatchObject({ code: 1, output: expect.stringContaining("Corp refused") });
  });

  test("the console takes both, comes back to its page, and a sign-out revokes the token", async () => {
    const [kube, page] = [await site.kube(), `${server.connection.url}/console/projects`];
    const tokensBefore = await listTokens(kube);
    const tab = await ConsoleTab.open(browser, page);
    await useProvider(tab, "Refuse");
    await tab.waitForText("Corp refused the sign-in");
    expect(await tab.a11yProblems()).toEqual([]);
    for (const signIn of [() => useProvider(tab, "Continue"), () => typePassword(tab, PASSWORD)]) {
      await signIn();
      await tab.waitForText("oc new-project NAME");
      expect(tab.page.url()).toBe(page);
      await tab.button("Sign out").click();
      await tab.waitForText("Sign in to Berth");
    }
    expect(await listTokens(kube)).toEqual(tokensBefore);
    expect(tab.violations.filter((one) => !one.startsWith(provider.issuer))).toEqual([]);
    expect(server.log.join("\n")).not.toMatch(/wörd|a guess|a secret|sha256~/);
  });
});
