import { describe, expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { image, index, signatureTag } from "#core/images/testing/content";
import { pathOf } from "#core/kinds/objects";
import { waitFor } from "#core/support/wait";
import { ImageStreams, Images } from "#services/streams/schemas";
import { ask } from "./client.ts";
import { ImagePurges } from "./purge-schema.ts";
import { digestsIn, useTeams } from "./testing/team.ts";

const newTeam = useTeams();
const AS_OC = { "user-agent": "oc/4.20.0 (linux/amd64) kubernetes/0000000" };

const DOORS = {
  "the manifest": (team, { digest }) => team.delete(`manifests/${digest}`, AS_OC),
  "the manifest's blob": (team, { digest }) => team.delete(`/admin/blobs/${digest}`),
  "the Image": (team, { digest }) => team.delete(pathOf(Images, { name: digest })),
};

describe.each(Object.entries(DOORS))("a pruner's deletion of %s", (name, remove) => {
  test("counts as a prune, so a pull undoes it", async () => {
    const team = await newTeam();
    const unused = await team.push(image([`unused ${name}`]));
    for (const _ of ["once", "again"]) expect(await remove(team, unused)).toBeLessThan(300);
    expect(await team.isLive(unused)).toBe(false);
    expect(await team.pull(unused)).toBe(unused.digest);
    expect(await team.history()).toEqual(["pruned via pruner", "restored via pull"]);
  });

  test("waits for the last hold to end, and so do the children of a held index", async () => {
    const team = await newTeam();
    const child = image([`child ${name}`]);
    const held = await team.push(index([child]));
    const release = await team.hold(held);
    for (const one of [child, held]) expect(await remove(team, one)).toBeLessThan(300);
    expect((await team.emptyTrash()).pruned).toEqual([]);
    expect([await team.isLive(child), await team.pull(held)]).toEqual([true, held.digest]);

    await release();
    await waitFor("the deferred prune", async () => !(await team.isLive(held)));
    expect(digestsIn((await team.emptyTrash()).pruned)).toEqual(digestsIn([held, child]));
    expect(await team.history(`@${held.digest}`)).toEqual([
      "deferred via pruner",
      "pruned via deferred prune",
      "expired via prune",
    ]);
  });
});

test("a push takes back a deferred prune", async () => {
  const team = await newTeam();
  const [pushedAgain, other] = [await team.push(image(["pushed again"])), await team.push(image(["not again"]))];
  const releases = [await team.hold(pushedAgain), await team.hold(other)];
  for (const one of [pushedAgain, other]) await DOORS["the Image"](team, one);
  await team.push(pushedAgain);
  for (const release of releases) await release();
  await waitFor("the other's prune", async () => !(await team.isLive(other)));
  expect(await team.isLive(pushedAgain)).toBe(true);
});

test("a pruner's deletions of layers are accepted and remove nothing, while anyone else's is refused", async () => {
  const team = await newTeam();
  const held = await team.push(image(["held layer"]));
  await team.hold(held);
  const layer = digestOf("held layer");
  expect([await team.delete(`blobs/${layer}`, AS_OC), await team.delete(`/admin/blobs/${layer}`)]).toEqual([202, 202]);
  expect([await team.delete(`blobs/${layer}`), await team.delete(`manifests/${held.digest}`)]).toEqual([409, 409]);
  expect(await team.delete(`/admin/blobs/${layer}`, { authorization: "" })).toBe(401);
  expect(await team.delete("/admin/blobs/sha256:short")).toBe(400);
  expect(await team.delete(pathOf(Images, { name: digestOf("unknown") }))).toBe(404);
  await team.collect();
  expect(await team.pull(held)).toBe(held.digest);
});

describe("a write to a stream's status", () => {
  async function streamWithHistory(name) {
    const team = await newTeam();
    const versions = [];
    for (const at of [1, 2, 3]) versions.unshift((await team.push(image([`${name} ${at}`]), "v")).digest);
    const key = { namespace: team.project, name: "app" };
    const stream = await team.server.kube.get(ImageStreams, key);
    const put = (tags) =>
      team.server.kube.request("PUT", pathOf(ImageStreams, key, "status"), { body: { ...stream, status: { tags } } });
    return { team, versions, items: stream.status.tags[0].items, put };
  }
  const historyOf = ({ status }) => status.tags[0].items.map((item) => item.image);

  test("drops the revisions that it leaves out, unless it is stale", async () => {
    const { versions, items, put } = await streamWithHistory("shortened");
    expect(historyOf(await put([{ tag: "v", items: [items[0], items[2]] }]))).toEqual([versions[0], versions[2]]);
    await expect(put([])).rejects.toMatchObject({ reason: "Conflict" });
  });

  test("can neither delete nor move a tag", async () => {
    const { team, versions, items, put } = await streamWithHistory("guarded");
    await expect(put([{ tag: "v", items: [items[1], items[0]] }])).rejects.toThrow("can only be removed");
    await expect(put([{ tag: "new", items }])).rejects.toThrow("can only be removed");
    expect(historyOf(await put([]))).toEqual([versions[0]]);
    expect(await team.delete(`manifests/${versions[0]}`, AS_OC)).toBe(202);
    expect(await team.collect()).toEqual(versions.slice(1).sort());
    expect(await team.pull("v")).toBe(versions[0]);
  });
});

describe("a forced deletion", () => {
  test("names the holders, skips the trash in every project, and is recorded", async () => {
    const [team, other] = [await newTeam(), await newTeam()];
    const leaky = await team.push(image(["innocent base", "the secret"]), "v1");
    const sibling = await team.push(image(["innocent base"]), "sibling");
    const onlyInIndex = image(["only in the index"]);
    const containing = await team.push(index([leaky, sibling, onlyInIndex]), "multi");
    const signature = await team.push(image(["signature of the leak"]), signatureTag(leaky));
    await other.push(leaky);
    await other.prune();
    await team.hold(containing);
    await team.upload(leaky);
    const purge = (force) => ask(team.server.kube, ImagePurges, { digest: leaky.digest, force });

    const forecast = await purge(false);
    expect(await team.pull("multi")).toBe(containing.digest);
    const report = await purge(true);
    expect(report).toEqual({ ...forecast, dryRun: false });
    expect(report.holds).toMatchObject([{ digest: containing.digest, holder: { kind: "ImageHold" } }]);
    expect(report.sharedBlobs).toEqual([{ blob: digestOf("innocent base"), image: sibling.digest }]);

    expect(await team.isOnDisk("the secret")).toBe(false);
    for (const gone of [leaky, containing, onlyInIndex, signature]) expect(await team.pull(gone)).toBeUndefined();
    expect([await other.pull(leaky), await team.tags(), await team.pull("sibling")]).toEqual([
      undefined,
      ["sibling"],
      sibling.digest,
    ]);
    expect(await team.history(":v1")).toEqual([
      "set v1 via push",
      "deleted v1 via forced deletion",
      "purged via forced deletion",
    ]);
    await expect(team.restore(":v1")).rejects.toThrow("has left the trash for good");
    await expect(purge(true)).rejects.toThrow("no repository has");
  });
});
