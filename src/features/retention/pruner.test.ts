import { expect, onTestFinished, test } from "vitest";
import { image, index } from "#core/images/testing/content";
import { sum } from "#core/support/collections";
import { waitFor } from "#core/support/wait";
import { parseConfig } from "#runtime/config/config";
import { TestServer } from "#server/testing/test-server";
import { ImageStreams } from "#services/streams/schemas";
import { digestsIn, Team, useTeams } from "./testing/team.ts";

const newTeam = useTeams(`
retention:
  keepYoungerThan: 0s
  keepTagRevisions: 1
  overrides:
    careful: {keepTagRevisions: 2, trash: 0s}
    careful/base: {keepYoungerThan: 1h}
`);
const CONFIGURED = { keepYoungerThan: undefined, keepTagRevisions: undefined };

async function pushVersions(team, count) {
  const versions = [];
  for (let at = 1; at <= count; at++) versions.push(await team.push(image([`${team.repository} ${at}`]), "v"));
  return versions;
}

test("the report gives a reason for everything, and the history keeps only what was kept", async () => {
  const team = await newTeam();
  const [held, old, previous] = await pushVersions(team, 3);
  const child = image(["child"]);
  const current = await team.push(index([child]), "v");
  await team.hold(held);

  const { pruned, kept } = await team.prune({ keepTagRevisions: 2 });
  expect(pruned).toMatchObject([
    { digest: old.digest, reasons: [expect.stringContaining("nothing holds or tags it")] },
  ]);
  expect(Object.fromEntries(kept.map(({ digest, reasons }) => [digest, reasons]))).toEqual({
    [held.digest]: [expect.stringMatching(/^held by ImageHold .*: prod/)],
    [previous.digest]: [`revision 2 of ${team.repository}:v`],
    [current.digest]: [`tagged as ${team.repository}:v`],
    [child.digest]: [`part of the index ${current.digest.slice(0, 19)}`],
  });
  const { status } = await team.server.kube.get(ImageStreams, { namespace: team.project, name: "app" });
  expect(status.tags[0].items.map((item) => item.image)).toEqual([current, previous, held].map(({ digest }) => digest));
  expect((await team.prune({ keepYoungerThan: "1h" })).pruned).toEqual([]);
});

test("the bytes reported are those that emptying the trash frees", async () => {
  const [team, other] = [await newTeam(), await newTeam()];
  await team.push(image(["base of all"]), "kept");
  const doomed = [image(["base of all", "base of the doomed", "one"]), image(["base of the doomed", "two"])];
  for (const one of doomed) await team.push(one);
  await team.inStream("copy").push(doomed[0]);
  const twice = await team.push(image(["also in another project"]));
  await other.push(twice, "v1");

  const { pruned } = await team.prune();
  expect(pruned.find(({ digest }) => digest === twice.digest).bytes).toBe(0);
  const sizeOnDisk = async () => sum([...(await team.files()).values()].map(({ length }) => length));
  const before = await sizeOnDisk();
  const emptied = await team.emptyTrash();
  const freed = before - (await sizeOnDisk());

  const manifests = sum(doomed.map(({ bytes }) => bytes.length));
  expect(emptied.freedBytes).toBe(freed);
  for (const report of [pruned, emptied.pruned]) expect(sum(report.map(({ bytes }) => bytes))).toBe(freed + manifests);
});

test("a stream's override outranks its project's, and a flag outranks both", async () => {
  const [plain, careful] = [await newTeam(), await newTeam("careful")];
  const [ofPlain, ofCareful] = [await pushVersions(plain, 3), await pushVersions(careful, 3)];
  const ofBase = await pushVersions(careful.inStream("base"), 3);

  expect(digestsIn((await plain.prune(CONFIGURED)).pruned)).toEqual(digestsIn(ofPlain.slice(0, 2)));
  expect(digestsIn((await careful.prune(CONFIGURED)).pruned)).toEqual([ofCareful[0].digest]);
  expect(digestsIn((await careful.prune({ ...CONFIGURED, keepYoungerThan: "0" })).pruned)).toEqual([ofBase[0].digest]);
  expect((await plain.emptyTrash(CONFIGURED)).pruned).toEqual([]);
  expect((await careful.emptyTrash(CONFIGURED)).pruned).toHaveLength(2);
});

test("with a list, only those of its images go that the policy allows, and only from the streams named", async () => {
  const team = await newTeam();
  const [listed, held, unlisted, current] = await pushVersions(team, 4);
  const other = team.inStream("other");
  await other.push(listed);
  const child = image(["child of an index that is not listed"]);
  await team.push(index([child]));
  await team.hold(held);
  const only = [listed, held, current, child].map(({ digest }) => ({ repository: team.repository, digest }));

  expect((await team.prune({ only: [] })).pruned).toEqual([]);
  const expected = [{ digest: listed.digest, repositories: [team.repository] }];
  expect((await team.prune({ only })).pruned).toMatchObject(expected);
  const { status } = await team.server.kube.get(ImageStreams, { namespace: team.project, name: "app" });
  expect(status.tags[0].items.map((item) => item.image)).toEqual([current, unlisted, held].map(({ digest }) => digest));

  await team.prune();
  expect((await team.emptyTrash({ only: [] })).pruned).toEqual([]);
  expect((await team.emptyTrash({ only })).pruned).toMatchObject(expected);
  const left = [await team.pull(listed), await other.pull(listed), await team.pull(unlisted), await team.pull(child)];
  expect(left).toEqual([undefined, listed.digest, unlisted.digest, child.digest]);
});

test("a request that makes no sense removes nothing", async () => {
  const team = await newTeam();
  const unused = await team.push(image(["spared by an error"]));
  await expect(team.prune({ keepYoungerThan: "soon" })).rejects.toThrow('"soon" is not a duration');
  await expect(team.prune({ keepTagRevisions: -1 })).rejects.toThrow("keepTagRevisions");
  await expect(team.prune({ pruneOverSizeLimit: true })).rejects.toThrow("cannot also keep");
  await expect(team.prune({ namespace: "no-such-project" })).rejects.toThrow("not found");
  expect(await team.isLive(unused)).toBe(true);
});

test("the schedule prunes and empties the trash by itself", async () => {
  const config =
    'retention: {schedule: "* * * * * *", keepTagRevisions: 1, overrides: {tidy: {keepYoungerThan: 0s, trash: 0s}}}';
  const server = await TestServer.start({ config });
  onTestFinished(() => server.destroy());
  const [tidy, other] = [
    new Team(server, await server.newProject("tidy")),
    new Team(server, await server.newProject()),
  ];
  const [young] = await pushVersions(other, 2);
  const [old, current] = await pushVersions(tidy, 2);

  await waitFor("the schedule", async () => (await tidy.history()).includes("expired via schedule"));
  expect([await tidy.pull(old), await tidy.pull("v"), await other.isLive(young)]).toEqual([
    undefined,
    current.digest,
    true,
  ]);
});

test.each([
  ['{schedule: "every night"}', "retention.schedule"],
  ['{schedule: "0 0 31 2 *"}', "never comes"],
  ["{overrides: {a/b/c: {}}}", "expected project or project/stream"],
  ["{overrides: {prod: {keepTagRevision: 1}}}", "keepTagRevisions"],
])("the configuration %s is refused", (retention, message) => {
  expect(() => parseConfig(`retention: ${retention}`, "config.yaml")).toThrow(message);
});
