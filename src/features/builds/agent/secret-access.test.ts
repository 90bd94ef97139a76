// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a Dockerfile's variables, not JavaScript's.
import { expect, test } from "vitest";
import { parseDockerfile } from "./dockerfile.ts";
import { SecretAccess } from "./secret-access.ts";
import { testWorkspace } from "./testing/test-workspace.ts";

const LOAD = ". /run/secrets/.variables;";

test.for([
  ["RUN a && b", `RUN ${LOAD} a && b`],
  ["run \\\n --network=host \\\n # why\n a", `run \\\n --network=host ${LOAD} \\\n # why\n a`],
  ['RUN ["a", "b  c"]', `RUN ["/bin/sh","-c","${LOAD} exec \\"$@\\"","sh", "a", "b  c"]`],
  ["RUN [ -f a ]", `RUN ${LOAD} [ -f a ]`],
  ["RUN <<END\na\nEND", `RUN <<END\n${LOAD}\na\nEND`],
  ["RUN <<END\n#!/bin/bash\na\nEND", `RUN <<END\n#!/bin/bash\n${LOAD}\na\nEND`],
  ["RUN <<END\n#!/bin/python\na\nEND", "RUN <<END\n#!/bin/python\na\nEND"],
  ["CMD a", "CMD a"],
])("%j loads the variables where a shell can", async ([given, expected]) => {
  const { workspace } = await testWorkspace({});
  const [instruction] = parseDockerfile(given);
  expect((await SecretAccess.prepare(workspace, { TOKEN: "value" })).instruction(instruction)).toBe(expected);
  expect((await SecretAccess.prepare(workspace, {})).instruction(instruction)).toBe(given);
});

test.for([
  ["FROM base:$TOKEN", true],
  ["ENV URL=https://user:${TOKEN:-none}@host", true],
  ["RUN <<END\n#!/bin/python\nos.getenv('TOKEN')\nEND", true],
  ['ENV A=1 TOKEN="${TOKEN}"', false],
  ["ENV TOKEN $TOKEN", false],
  ["ENV A='$TOKEN' B=$TOKENS", false],
  ["RUN echo $TOKEN", false],
  ["CMD echo $TOKEN", false],
])("%j is refused for a variable that it cannot see: %s", async ([given, isRefused]) => {
  const secrets = await SecretAccess.prepare((await testWorkspace({})).workspace, { TOKEN: "value" });
  const check = expect(() => secrets.refuseUnloaded(parseDockerfile(given)[0]));
  (isRefused ? check : check.not).toThrow("TOKEN comes from a Secret");
});
