// How fast a copy is made, beside skopeo, and how much later a pod runs when it needs one.
//
//   npx tsx bench/copies.ts [--rounds 3] [--mib 128]
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { table } from "#cli/output";
import { Deployments, Pods } from "#core/kinds/kubernetes";
import { containerStatusesOf } from "#core/kinds/pod-status";
import { waitFor } from "#core/support/wait";
import { ImageCopies } from "#features/copies/schema";
import { HOST_NAME } from "#operations/cluster/addresses";
import { freePort } from "#operations/cluster/testing/free-port";
import { assembleImage } from "#operations/platform/assemble";
import { type OciImage, pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { programPath } from "../e2e/support/programs.ts";
import { Site } from "../e2e/support/site.ts";
import { newProject, webImage } from "../e2e/support/web-app.ts";
import { deployment, podSpec } from "../e2e/support/workloads.ts";
import { median, secondsTaken } from "./support/measure.ts";

const LAYERS = 4;
const POLL = { intervalMs: 50 };

const { values: options } = parseArgs({
  options: { rounds: { type: "string", default: "3" }, mib: { type: "string", default: "128" } },
});
const rounds = Array.from({ length: Number(options.rounds) }, (_, round) => round);
const [site, port] = [await Site.create(), await freePort()];
const [onHost, inCluster] = [`127.0.0.1:${port}`, `${HOST_NAME}:${port}`];

const settings = {
  version: "0.1",
  log: { level: "error", accesslog: { disabled: true } },
  storage: { filesystem: { rootdirectory: join(site.scratch, "outside") } },
  http: { addr: onHost },
};
const settingsFile = await site.file("outside.yaml", JSON.stringify(settings));
const outside = spawn(await programPath("docker-registry"), ["serve", settingsFile], { stdio: "ignore" });
const client = new RegistryClient(onHost, { insecure: true });

async function publish(name: string, image: OciImage): Promise<string> {
  await pushImage(client, `vendor/${name}`, "1", image);
  return `${inCluster}/vendor/${name}:1`;
}

function randomImage(): Promise<OciImage> {
  const layer = () => ({ "/data": { content: randomBytes((Number(options.mib) * 1024 * 1024) / LAYERS) } });
  return assembleImage({ layers: Array.from({ length: LAYERS }, layer), config: {} });
}

try {
  const config = await site.file("berth.yaml", JSON.stringify({ registries: { [inCluster]: { insecure: true } } }));
  await site.berth("up", "--isolated", "--host-port", String(port), "--config", config);
  const [kube, namespace] = [await site.kube(), await newProject(site, "bench")];

  const awaitState = (image: string, state: string) =>
    waitFor(
      `${image} to be ${state}`,
      async () =>
        (await kube.list(ImageCopies, { namespace })).items.some(
          ({ spec, status }) => spec.image === image && status.state === state,
        ),
      POLL,
    );
  async function keep(name: string, image: string): Promise<void> {
    await kube.create(Deployments, { ...deployment(name, podSpec(image), 0), metadata: { namespace, name } });
    await awaitState(image, "Kept");
  }
  const podOf = (image: string) => ({ metadata: { namespace, generateName: "web-" }, spec: podSpec(image) });
  const start = (image: string) =>
    secondsTaken(async () => {
      const { metadata } = await kube.create(Pods, podOf(image));
      const isRunning = async () => containerStatusesOf(await kube.get(Pods, metadata))[0]?.state?.running;
      await waitFor(`a pod of ${image} to run`, isRunning, POLL);
    });

  const seconds: Record<string, number[]> = { copy: [], skopeo: [], up: [], refused: [], known: [] };
  for (const round of rounds) {
    const image = await publish(`large-${round}`, await randomImage());
    seconds.copy.push(await secondsTaken(() => keep(`large-${round}`, image)));
    await publish(`peer-${round}`, await randomImage());
    const ends = [`docker://${onHost}/vendor/peer-${round}:1`, `docker://${await site.registry()}/${namespace}/peer:1`];
    seconds.skopeo.push(await secondsTaken(() => site.skopeo("copy", "-q", "--src-tls-verify=false", ...ends)));
  }

  const images: Record<string, string> = {};
  for (const name of [
    "warm",
    ...rounds.flatMap((round) => ["up", "refused", "known"].map((way) => `${way}-${round}`)),
  ]) {
    images[name] = await publish(name, await webImage(name));
    await keep(name, images[name]);
  }
  await start(images.warm);
  for (const round of rounds) seconds.up.push(await start(images[`up-${round}`]));

  outside.kill();
  await once(outside, "close");
  for (const round of rounds) seconds.refused.push(await start(images[`refused-${round}`]));
  for (const round of rounds) {
    const image = images[`known-${round}`];
    // A pod that waits behind its init container makes the loss known, and fills no cache.
    const { spec } = podOf(image);
    const initContainers = [{ name: "wait", image: images.warm, command: ["sleep", "600"] }];
    await kube.create(Pods, { ...podOf(image), spec: { ...spec, initContainers } });
  }
  for (const round of rounds) {
    await awaitState(images[`known-${round}`], "OnlyCopy");
    seconds.known.push(await start(images[`known-${round}`]));
  }

  const shown = (way: string) => median(seconds[way]).toFixed(2);
  const later = (way: string) => `${(median(seconds[way]) - median(seconds.up)).toFixed(2)} s later`;
  console.log(
    table(
      ["WHAT", "SECONDS", "BESIDE", "RESULT", "TARGET"],
      [
        [
          `Copying ${options.mib} MiB`,
          shown("copy"),
          shown("skopeo"),
          `${(median(seconds.copy) / median(seconds.skopeo)).toFixed(2)}x`,
          "1x",
        ],
        ["Starting, connections refused", shown("refused"), shown("up"), later("refused"), "3 s later"],
        ["Starting, loss known", shown("known"), shown("up"), later("known"), "3 s later"],
      ],
    ),
  );
} finally {
  outside.kill();
  await client.close();
  await site.destroy();
}
