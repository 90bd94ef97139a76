import { expect, test } from "vitest";
import { NAMES } from "#services/holds/testing/bare-context";
import { configWith } from "../testing/objects.ts";
import { withConfigDefaults } from "./defaults.ts";
import { configWarnings } from "./warnings.ts";

const followsApp = { triggers: [{ type: "ImageChange", imageChange: { from: { name: "app" } } }] };

test.each([
  [followsApp, []],
  [{ ...followsApp, output: { to: { name: "app" } } }, ["each would start the next"]],
  [{ ...followsApp, source: { binary: {} } }, ["each needs an upload"]],
  [{ mountTrustedCA: true }, ["has no effect"]],
])("%j is warned of %j", (spec, expected) => {
  const config = configWith(spec);
  const warnings = configWarnings({ ...config, spec: withConfigDefaults(config.spec) }, NAMES);
  expect(warnings).toEqual(expected.map((text) => expect.stringContaining(text)));
});
