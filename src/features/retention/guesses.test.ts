import { expect, test } from "vitest";
import { image } from "#core/images/testing/content";
import { Projects } from "#features/projects/schemas";
import { Templates } from "#features/templates/schema";
import { ask } from "./client.ts";
import { HoldReviews } from "./holds/schemas.ts";
import { useTeams } from "./testing/team.ts";

const newTeam = useTeams();

/** A template of `user` has the image's digest, and nothing else of its name. */
async function guessed(owner, user, content) {
  await owner.push(content);
  const parameters = [{ name: "DIGEST", value: content.digest }];
  await user.server.kube.create(Templates, {
    metadata: { namespace: user.project, name: "shop" },
    parameters,
    objects: [],
  });
}

test("a guess keeps an image from a prune, and berth holds calls it one", async () => {
  const team = await newTeam();
  const [kept, unnamed] = [image(["guessed"]), await team.push(image(["unnamed"]))];
  await guessed(team, team, kept);
  expect(await team.collect()).toEqual([unnamed.digest]);
  expect((await ask(team.server.kube, HoldReviews, { namespace: team.project })).holds).toMatchObject([
    { digest: kept.digest, holder: { kind: "Template" }, guess: true, reason: "a guess, since it has the digest" },
  ]);
});

test("a guess only warns of the deletion of a manifest", async () => {
  const team = await newTeam();
  const content = image(["deleted despite a guess"]);
  await guessed(team, team, content);
  const response = await team.server.fetch(`/v2/${team.repository}/manifests/${content.digest}`, { method: "DELETE" });
  expect(response.status).toBe(202);
  expect(response.headers.get("warning")).toContain(`may be in use by Template ${team.project}/shop`);
  expect(await team.pull(content)).toBeUndefined();
});

test("a project's guess pins nothing that it may not pull", async () => {
  const [owner, stranger] = [await newTeam(), await newTeam()];
  const content = image(["private"]);
  await guessed(owner, stranger, content);
  expect(await owner.collect()).toEqual([content.digest]);
  await owner.server.kube.delete(Projects, { name: owner.project });
});
