import { mkdir, readFile, writeFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MINUTE } from "#core/support/duration";
import { runProgram } from "#core/support/subprocess";
import { NO_CLUSTER } from "../support/machine.ts";
import { programPath } from "../support/programs.ts";
import { shared as site } from "../support/shared.ts";

/** A block of commands, and the block of lines that the page says they print, if one comes straight after. */
const STEP = /^```sh\n(?<commands>[^`]+)```\n(?:\n```text\n(?<prints>[^`]+)```)?/gm;
const END_OF_STEP = "--- end of step ---";

/** On the page, … stands for any text, and columns may be of any width. */
function patternOf(line: string): RegExp {
  const literal = line.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`^ *${literal.replaceAll("…", ".*").replace(/ +/g, " +")}$`, "m");
}

test.skipIf(NO_CLUSTER)("the tutorial's commands work, in one shell, and print what it says", async () => {
  const page = await readFile(new URL("../../docs/tutorial.md", import.meta.url), "utf8");
  const steps = [...page.matchAll(STEP)].map(({ groups }) => ({ ...groups }));
  expect(steps.flatMap(Object.values).filter(Boolean)).toHaveLength(page.match(/^```\w/gm)?.length ?? -1);

  // `oc new-project` changes the kubeconfig, which other files use after this one.
  const kubeconfig = await readFile(site.data.path("kubeconfig"));
  onTestFinished(() => writeFile(site.data.path("kubeconfig"), kubeconfig));
  const cwd = join(site.scratch, "tutorial");
  await mkdir(cwd);
  const env = {
    BERTH_DATA: site.data.root,
    PATH: [site.data.path("bin"), dirname(await programPath("curl")), process.env.PATH].join(delimiter),
    KUBECACHEDIR: join(site.scratch, "kube-cache"),
    // `oc new-app` would look for images in the machine's Docker, and curl would ask the machine's proxy.
    DOCKER_HOST: `unix://${join(cwd, "no-docker")}`,
    no_proxy: "*",
  };
  const script = steps.map(({ commands }) => `${commands}echo '${END_OF_STEP}'\n`).join("");
  const { code, stdout, stderr } = await runProgram("bash", ["--norc", "-euc", script], {
    cwd,
    env,
    timeoutMs: 3.5 * MINUTE,
  });

  const outputs = stdout.split(END_OF_STEP);
  expect(code, `${steps[outputs.length - 1]?.commands}\n${outputs.at(-1)}\n${stderr}`).toBe(0);
  for (const [index, { commands, prints }] of steps.entries()) {
    for (const line of prints?.trimEnd().split("\n") ?? []) expect(outputs[index], commands).toMatch(patternOf(line));
  }
});
