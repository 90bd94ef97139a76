import { join } from "node:path";
import { sh } from "#core/support/shell";
import { awaitVersion, createApplication, movePod } from "./application.ts";
import type { Repository } from "./repository.ts";
import { STREAM, type Stage, TOOLS } from "./stage.ts";

export const ENVIRONMENTS = ["dev", "test", "prod"];

/** A commit becomes an image, which is promoted to prod, loses its tags, survives a prune, and starts on a new node. */
export async function playOnCluster(
  stage: Stage,
  repository: Repository | undefined,
  addNode: () => Promise<string>,
): Promise<void> {
  const { narrator } = stage;
  const release = (version: number) => (repository ? repository.release(version) : stage.push(version));
  narrator.step(`Make four projects. Three of them run the tag of ${TOOLS}/${STREAM} that has their name`);
  for (const project of [TOOLS, ...ENVIRONMENTS]) await stage.newProject(project);
  for (const project of ENVIRONMENTS) await createApplication(stage, project);

  narrator.step(
    repository
      ? "Put a small web application in Git, and commit two versions; each commit starts a build"
      : "This cluster cannot build, so push two versions of a small web application",
  );
  await repository?.create();
  await release(1);
  await release(2);

  narrator.step("Let dev follow the newest image, and promote it to test and prod; each tag starts a rollout");
  await stage.oc("tag", "-n", TOOLS, "--alias", `${STREAM}:latest`, `${STREAM}:dev`);
  await awaitVersion(stage, "dev", 2);
  await promote(stage, (project) => awaitVersion(stage, project, 2));

  narrator.step("A third version reaches dev by itself. Then delete the test and prod tags");
  await release(3);
  await awaitVersion(stage, "dev", 3);
  for (const tag of ["test", "prod"]) await stage.deleteTag(tag);

  narrator.step("Prune all that can be pruned. No tag protects the image that prod runs, but its holds do");
  await stage.prune();

  narrator.step("Add a node with an empty cache, and move prod there");
  narrator.command("berth node add");
  await movePod(stage, "prod", await addNode());
  await awaitVersion(stage, "prod", 2);

  if (!repository) return;
  await repository.handOver();
  narrator.step(`Your turn: change the greeting in ${join(repository.folder, "server.js")}, and see it in dev`);
  narrator.command(sh`git -C ${repository.folder} commit -am "My own version"`);
  narrator.command(`oc logs -n ${TOOLS} -f bc/${STREAM}`);
}

/** The registry's part of the story. With no pods to hold an image, only tags do. */
export async function playAlone(stage: Stage): Promise<void> {
  const { narrator } = stage;
  narrator.step("Make a project");
  await stage.newProject(TOOLS);

  narrator.step("Push a small web application");
  await stage.push(1);

  narrator.step("Promote it from dev to test to prod");
  await stage.tag("latest", "dev");
  await promote(stage);

  narrator.step("Push newer images, give the last to dev, and delete the test tag");
  for (const version of [2, 3, 4]) await stage.push(version);
  await stage.tag("latest", "dev");
  await stage.deleteTag("test");

  narrator.step("Prune all that can be pruned");
  await stage.prune();
}

async function promote(stage: Stage, afterEach?: (environment: string) => Promise<void>): Promise<void> {
  for (const [from, to] of [
    ["dev", "test"],
    ["test", "prod"],
  ] as const) {
    await stage.tag(from, to);
    await afterEach?.(to);
  }
}
