import { join } from "node:path";
import { sh } from "#core/support/shell";
import { awaitVersion, createApplication, movePod } from "./application.ts";
import { type SampleClient, STREAM, TOOLS } from "./client.ts";
import type { SampleRepository } from "./repository.ts";

export const ENVIRONMENTS = ["dev", "test", "prod"];

/** A commit becomes an image, which is promoted to prod, loses its tags, survives a prune, and starts on a new node. */
export async function runOnCluster(
  sample: SampleClient,
  repository: SampleRepository | undefined,
  addNode: () => Promise<string>,
): Promise<void> {
  const { reporter } = sample;
  const release = (version: number) => (repository ? repository.release(version) : sample.push(version));
  reporter.step(`Make four projects. Three of them run the tag of ${TOOLS}/${STREAM} that has their name`);
  for (const project of [TOOLS, ...ENVIRONMENTS]) await sample.newProject(project);
  for (const project of ENVIRONMENTS) await createApplication(sample, project);

  reporter.step(
    repository
      ? "Put a small web application in Git, and commit two versions; each commit starts a build"
      : "This cluster cannot build, so push two versions of a small web application",
  );
  await repository?.create();
  await release(1);
  await release(2);

  reporter.step("Let dev follow the newest image, and promote it to test and prod; each tag starts a rollout");
  await sample.oc("tag", "-n", TOOLS, "--alias", `${STREAM}:latest`, `${STREAM}:dev`);
  await awaitVersion(sample, "dev", 2);
  await sample.tag("dev", "test");
  await awaitVersion(sample, "test", 2);
  await sample.tag("test", "prod");
  await awaitVersion(sample, "prod", 2);

  reporter.step("A third version reaches dev by itself. Then delete the test and prod tags");
  await release(3);
  await awaitVersion(sample, "dev", 3);
  for (const tag of ["test", "prod"]) await sample.deleteTag(tag);

  reporter.step("Prune all that can be pruned. No tag protects the image that prod runs, but its holds do");
  await sample.prune();

  reporter.step("Add a node with an empty cache, and move prod there");
  reporter.command("berth node add");
  await movePod(sample, "prod", await addNode());
  await awaitVersion(sample, "prod", 2);

  if (!repository) return;
  await repository.giveToUser();
  reporter.step(`Your turn: change the greeting in ${join(repository.folder, "server.js")}, and see it in dev`);
  reporter.command(sh`git -C ${repository.folder} commit -am "My own version"`);
  reporter.command(`oc logs -n ${TOOLS} -f bc/${STREAM}`);
}

/** The sample without a cluster. With no pods to hold an image, only tags keep one. */
export async function runAlone(sample: SampleClient): Promise<void> {
  const { reporter } = sample;
  reporter.step("Make a project");
  await sample.newProject(TOOLS);

  reporter.step("Push a small web application");
  await sample.push(1);

  reporter.step("Promote it from dev to test to prod");
  await sample.tag("latest", "dev");
  await sample.tag("dev", "test");
  await sample.tag("test", "prod");

  reporter.step("Push newer images, give the last to dev, and delete the test tag");
  for (const version of [2, 3, 4]) await sample.push(version);
  await sample.tag("latest", "dev");
  await sample.deleteTag("test");

  reporter.step("Prune all that can be pruned");
  await sample.prune();
}
