import { expect, test } from "vitest";
import { image, index } from "#core/images/testing/content";
import { ImageStreams, ImageStreamTags } from "#services/streams/schemas";
import { ask } from "./client.ts";
import { HistoryReviews } from "./history-schema.ts";
import { Restores } from "./restore-schema.ts";
import { useTeams } from "./testing/team.ts";

const newTeam = useTeams();

test("a pull by digest brings a pruned index back whole, and is counted once", async () => {
  const team = await newTeam();
  const pruned = await team.push(index([image(["pulled child"])]));
  await team.prune();
  expect(await Promise.all([team.pull(pruned), team.pull(pruned)])).toEqual([pruned.digest, pruned.digest]);
  expect((await team.emptyTrash()).pruned).toEqual([]);
  const metrics = await (await team.server.fetch("/metrics")).text();
  expect(metrics).toContain(`berth_images_restored_on_pull_total{repository="${team.repository}"} 1\n`);
});

test("a deleted image stays unknown until it is restored, with the tags that went with it", async () => {
  const team = await newTeam();
  const app = image(["deleted"]);
  for (const tag of ["earlier", "v1", "stable"]) await team.push(app, tag);
  await team.delete("manifests/earlier");
  await team.delete(`manifests/${app.digest}`);
  expect(await team.pull(app)).toBeUndefined();

  const { restored } = await ask(team.server.kube, Restores, { reference: app.digest });
  expect(restored).toEqual([
    { repository: team.repository, images: [app.digest], tags: ["stable", "v1"], lostTags: [] },
  ]);
  await team.collect();
  expect([await team.pull("v1"), await team.pull("earlier")]).toEqual([app.digest, undefined]);
  await expect(team.restore(`@${app.digest}`)).rejects.toThrow("is not in the trash");
});

test("a deleted tag comes back with its pruned image, until the trash is emptied", async () => {
  const team = await newTeam();
  const [prod, old] = [await team.push(image(["prod"]), "prod"), await team.push(image(["old"]), "old")];
  await expect(team.restore(":prod")).rejects.toThrow("is not deleted");
  for (const tag of ["prod", "old"]) await team.delete(`manifests/${tag}`);
  await team.prune();
  await expect(team.restore()).rejects.toThrow(/name one of its deleted tags: .*prod/);

  expect(await team.restore(":prod")).toMatchObject({ images: [prod.digest], tags: ["prod"] });
  expect(await team.collect()).toEqual([old.digest]);
  expect(await team.pull("prod")).toBe(prod.digest);
  await expect(team.restore(":old")).rejects.toThrow("has left the trash for good");
  await expect(team.restore(":never")).rejects.toThrow("has never had");
});

test("a deleted stream comes back with its labels, its spec and the tags whose images remain", async () => {
  const team = await newTeam();
  const { kube } = team.server;
  const key = { namespace: team.project, name: "app" };
  const tags = [
    { name: "alias", from: { kind: "ImageStreamTag", name: "v1" } },
    { name: "outside", from: { kind: "DockerImage", name: "registry.example.test/app:1" }, reference: true },
  ];
  await kube.create(ImageStreams, { metadata: { ...key, labels: { tier: "web" } }, spec: { tags } });
  const held = await team.push(image(["in a deleted stream"]), "v1");
  await team.push(image(["lost with a stream"]), "lost");
  await team.push(image(["deleted before the stream"]), "earlier");
  await team.delete("manifests/earlier");
  await team.hold(held);
  const before = await kube.get(ImageStreams, key);
  await kube.delete(ImageStreams, key);
  await team.collect();

  expect(await team.restore()).toMatchObject({ stream: true, tags: ["alias", "outside", "v1"], lostTags: ["lost"] });
  expect(await kube.get(ImageStreams, key)).toMatchObject({ metadata: { labels: { tier: "web" } }, spec: before.spec });
  const outside = await kube.get(ImageStreamTags, { ...key, name: "app:outside" });
  expect(outside.image.dockerImageReference).toBe("registry.example.test/app:1");
  expect(await team.pull("alias")).toBe(held.digest);
  await expect(team.restore()).rejects.toThrow("is not deleted");
});

test("the history says who removed a tag, when, and through which door", async () => {
  const team = await newTeam();
  const { kube } = team.server;
  const app = image(["with a history"]);
  const doors = [
    () => team.delete("manifests/prod"),
    () => kube.delete(ImageStreamTags, { namespace: team.project, name: "app:prod" }),
    () => kube.delete(ImageStreams, { namespace: team.project, name: "app" }),
    () => team.delete(`manifests/${app.digest}`),
  ];
  for (const remove of doors) {
    await team.push(app, "prod");
    await remove();
  }
  await team.push(image(["of another tag"]), "dev");
  await team.emptyTrash();

  expect((await team.history(":prod")).filter((line) => line !== "set prod via push")).toEqual([
    "deleted prod via registry",
    "deleted prod via api",
    "deleted prod via stream deletion",
    "deleted prod via registry",
    "deleted via registry",
    "expired via prune",
  ]);
  const latest = await ask(kube, HistoryReviews, { reference: "app:prod", namespace: team.project, limit: 3 });
  expect(latest).toMatchObject({
    truncated: true,
    events: [{ tag: "prod", digest: app.digest, user: "admin" }, {}, {}],
  });
  expect(Math.abs(Date.parse(latest.events[0].time) - Date.now())).toBeLessThan(60_000);
  await expect(team.inStream("unknown").history()).rejects.toThrow("there has been no stream");
});
