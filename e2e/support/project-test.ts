import { test as base } from "vitest";
import { shared } from "./shared.ts";
import { WebProject } from "./web-project.ts";

/** A test that is given a project of its own on the shared cluster, and a second one if it asks for `other`. */
export const test = base.extend<{ web: WebProject; other: WebProject }>({
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
  web: ({}, use) => withProject("web", use),
  // biome-ignore lint/correctness/noEmptyPattern: as above.
  other: ({}, use) => withProject("other", use),
});

async function withProject(prefix: string, use: (project: WebProject) => Promise<void>): Promise<void> {
  const project = await WebProject.create(shared, prefix);
  await use(project);
  await project.remove();
}
