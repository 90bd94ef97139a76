import { expect, test } from "vitest";
import { resolveTemplateNames } from "./template-names.ts";

const job = (image) => ({
  kind: "Job",
  metadata: { name: "migrate" },
  spec: { template: { spec: { containers: [{ name: "main", image }] } } },
});
const imageOf = ({ spec }) => spec.template.spec.containers[0].image;

test("a Job's manifest can be applied again, though its template cannot change and the tag has moved", async () => {
  let pushes = 0;
  const resolver = { resolveInStream: async ({ registry }) => (registry ? undefined : `r.example/app:${++pushes}`) };
  const admit = (sent, oldObject) => resolveTemplateNames(resolver)(sent, { namespace: "shop", oldObject });
  const stored = await admit(job("app:v1"));
  expect(imageOf(stored)).toBe("r.example/app:1");
  expect(await admit(job("app:v1"), stored)).toEqual(stored);
  // The API server refuses this one.
  expect(imageOf(await admit(job("app:v2"), stored))).toBe("app:v2");
  expect(imageOf(await admit(job("app:v1"), job("app:v1")))).toBe("app:v1");
});
