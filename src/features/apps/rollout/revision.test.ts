import { expect, test } from "vitest";
import { configWith } from "../testing/configs.ts";
import { ANNOTATIONS } from "./names.ts";
import { newRevision, readRevision } from "./revision.ts";
import { revisionsOf } from "./revision-store.ts";

const config = configWith();
const revision = (latestVersion: number, uid = "config") =>
  newRevision({ ...config, metadata: { ...config.metadata, uid }, status: { latestVersion } }).rc;

test("annotations that were damaged leave a revision that can still be used", () => {
  const rc = revision(2);
  const damage = { [ANNOTATIONS.config]: '{"spec":{"template":{"spec":5}}}', [ANNOTATIONS.journal]: "{" };
  const read = readRevision({
    ...rc,
    metadata: { ...rc.metadata, annotations: { ...rc.metadata?.annotations, ...damage } },
  });
  expect(read).toMatchObject({ version: 2, journal: { attempt: 0 } });
  expect(read.spec.template).toEqual(config.spec.template);
});

test("revisions are in numeric order, without those of an earlier config of the same name", () => {
  const found = revisionsOf(config, [
    revision(10),
    revision(11, "earlier"),
    revision(9),
    { metadata: { name: "stray" } },
  ]);
  expect(found.map(({ name }) => name)).toEqual(["web-9", "web-10"]);
});
