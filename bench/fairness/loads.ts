import { setTimeout as pause } from "node:timers/promises";
import { pathOf } from "#core/kinds/objects";
import { mapConcurrently } from "#core/support/concurrency";
import { waitFor } from "#core/support/wait";
import { Projects } from "#features/projects/schemas";
import { Templates } from "#features/templates/schema";
import { ImageStreams, ImageStreamTags, Images } from "#services/streams/schemas";
import type { Tenant } from "./tenant.ts";

/** Prepares a kind of work, and gives one round of it. */
type Load = () => Promise<() => Promise<unknown>>;

const MERGE_PATCH = "application/merge-patch+json";
const FROM = { kind: "ImageStreamTag", name: "app:latest" };

const numbers = (length: number) => Array.from({ length }, (_, index) => index);
const grouped = (count: number) => count.toLocaleString("en");

/** The heavy work of one user, by its name in the report. */
export function loadsOf(tenant: Tenant, tags: number, images: number): Record<string, Load> {
  const { project: namespace } = tenant;
  const streams = pathOf(ImageStreams, { namespace });
  let serial = 0;

  function createStream(name: string, count: number, project = namespace): Promise<unknown> {
    const spec = { tags: numbers(count).map((index) => ({ name: `t${index}`, from: FROM })) };
    return tenant.send("POST", pathOf(ImageStreams, { namespace: project }), { metadata: { name }, spec });
  }

  async function pushUnderWatches(watched: string): Promise<() => Promise<unknown>> {
    const path = `${pathOf(ImageStreams, { namespace: watched })}?watch=1`;
    await mapConcurrently(numbers(200), 8, () => tenant.watch(path, { reads: true }));
    const stream = `pushed-${serial++}`;
    return () => tenant.push(stream, "latest");
  }

  async function relabeller(name: string): Promise<() => Promise<Buffer>> {
    await tenant.send("POST", streams, { metadata: { name, annotations: { text: "x".repeat(200_000) } } });
    return () =>
      tenant.send("PATCH", `${streams}/${name}`, { metadata: { labels: { n: `v${serial++}` } } }, MERGE_PATCH);
  }

  return {
    "Pushes under 200 watches of another project": () => pushUnderWatches("openshift"),
    "Pushes under 200 watches of their own": () => pushUnderWatches(namespace),
    "Label changes of a 200 KB object": () => relabeller("relabelled"),

    async "Watches that lag and do not read"() {
      const relabel = await relabeller("replayed");
      const { resourceVersion } = JSON.parse(String(await relabel())).metadata;
      for (const _ of numbers(40)) await relabel();
      const path = `${streams}?watch=1&resourceVersion=${resourceVersion}`;
      return () => Promise.all([tenant.watch(path, { reads: false }), pause(100)]);
    },

    async "Applying and processing a template of 1.5 MB"() {
      const objects = numbers(10_000).map((index) => ({
        apiVersion: "v1",
        kind: "Service",
        metadata: { name: `web-${index}` },
        spec: { ports: [{ name: "http", port: 80, targetPort: 8080 }], selector: { app: "web" } },
      }));
      const path = `${pathOf(Templates, { namespace, name: "large" })}?fieldManager=bench`;
      return async () => {
        const template = { apiVersion: `${Templates.group}/v1`, kind: "Template", message: `${serial++}`, objects };
        await tenant.send("PATCH", path, template, "application/apply-patch+yaml");
        await tenant.send("POST", pathOf({ ...Templates, plural: "processedtemplates" }, { namespace }), template);
      };
    },

    [`Creating a stream of ${grouped(tags)} spec tags`]: async () => () => createStream(`wide-${serial++}`, tags),

    async [`oc tag in a stream of ${grouped(tags)} tags`]() {
      await createStream("tagged", tags);
      const path = pathOf(ImageStreamTags, { namespace });
      return () => tenant.send("POST", path, { metadata: { name: `tagged:new-${serial++}` }, tag: { from: FROM } });
    },

    "Making and deleting a project with 1,000 tags": async () => async () => {
      const name = `doomed-${serial++}`;
      await tenant.newProject(name);
      await createStream("wide", 1000, name);
      await tenant.send("DELETE", pathOf(Projects, { name }));
      const isGone = async () => (await tenant.berth.send("GET", pathOf(Projects, { name }))).status !== 200;
      await waitFor(`the deletion of ${name}`, isGone);
    },

    async [`Listing ${grouped(images)} images`]() {
      await mapConcurrently(numbers(images), 16, (index) => tenant.push(`many-${index % 16}`));
      return () => tenant.send("GET", pathOf(Images));
    },
  };
}
