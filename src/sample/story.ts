import { shortDigest } from "../images/digest.ts";
import { allowPulls, awaitVersion, createApplication, movePod } from "./application.ts";
import { STREAM, type Stage, TOOLS } from "./stage.ts";

export const ENVIRONMENTS = ["dev", "test", "prod"];
const NEWEST = 4;

/** An image is promoted to prod, loses its tags, survives a prune, and starts on a new node. */
export async function playOnCluster(stage: Stage, addNode: () => Promise<string>): Promise<void> {
  const { narrator } = stage;
  narrator.step(`Make four projects, and let three of them pull from ${TOOLS}`);
  for (const project of [TOOLS, ...ENVIRONMENTS]) await stage.newProject(project);
  for (const project of ENVIRONMENTS) await allowPulls(stage, project);

  await pushFirstImage(stage);

  narrator.step("Promote it from dev to test to prod; each tag starts a rollout");
  for (const project of ENVIRONMENTS) await createApplication(stage, project);
  await promote(stage, (project) => awaitVersion(stage, project, 1));

  narrator.step("Push newer images, give the last to dev, and delete the test and prod tags");
  await pushNewerImages(stage);
  await awaitVersion(stage, "dev", NEWEST);
  for (const tag of ["test", "prod"]) await stage.deleteTag(tag);

  narrator.step("Prune all that can be pruned. No tag protects the image that prod runs, but its holds do");
  await stage.prune();

  narrator.step("Add a node with an empty cache, and move prod there");
  narrator.command("berth node add");
  await movePod(stage, "prod", await addNode());
  await awaitVersion(stage, "prod", 1);
}

/** The registry's part of the story. With no pods to hold an image, only tags do. */
export async function playAlone(stage: Stage): Promise<void> {
  const { narrator } = stage;
  narrator.step("Make a project");
  await stage.newProject(TOOLS);

  await pushFirstImage(stage);

  narrator.step("Promote it from dev to test to prod");
  await promote(stage);

  narrator.step("Push newer images, give the last to dev, and delete the test tag");
  await pushNewerImages(stage);
  await stage.deleteTag("test");

  narrator.step("Prune all that can be pruned");
  await stage.prune();
}

async function pushFirstImage(stage: Stage): Promise<void> {
  stage.narrator.step("Push a small web application");
  const digest = await stage.push(1);
  stage.narrator.say(`The image stream ${TOOLS}/${STREAM} now has ${shortDigest(digest)}`);
}

async function promote(stage: Stage, afterEach?: (environment: string) => Promise<void>): Promise<void> {
  for (const [index, environment] of ENVIRONMENTS.entries()) {
    await stage.tag(ENVIRONMENTS[index - 1] ?? "latest", environment);
    await afterEach?.(environment);
  }
}

async function pushNewerImages(stage: Stage): Promise<void> {
  for (let version = 2; version <= NEWEST; version++) await stage.push(version);
  await stage.tag("latest", "dev");
}
