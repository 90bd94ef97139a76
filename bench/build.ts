// From a webhook to a pushed image, beside the same Buildah build and push by hand, what a rebuild uploads,
// and the same rebuild on a large base image.
//
//   npx tsx bench/build.ts [--rounds 7] [--large-base-mib 1024]
//
// It starts an isolated cluster of its own, and so needs root.
import { randomUUID } from "node:crypto";
import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { table } from "#cli/output";
import { pathOf } from "#core/kinds/objects";
import { waitFor } from "#core/support/wait";
import { BuildConfigs, Builds } from "#features/builds/schema";
import { freePort } from "#operations/cluster/testing/free-port";
import { GitHost, type GitRepository } from "../e2e/support/git-host.ts";
import { metricsOf } from "../e2e/support/metrics.ts";
import { Site } from "../e2e/support/site.ts";
import { newProject } from "../e2e/support/web-app.ts";
import { median, secondsTaken } from "./support/measure.ts";

const MAX_EXTRA_SECONDS = 5;
const MAX_LARGE_RATIO = 1.5;
const LONG_WAIT = { timeoutMs: 600_000, intervalMs: 50 };
// Buildah's own limits for a step are higher than a container lets root set.
const BUILD_FLAGS = [
  "--isolation=chroot",
  "--format=docker",
  "--layers",
  "--ulimit=nofile=4096:4096",
  "--ulimit=nproc=4096:4096",
];
const { values: options } = parseArgs({
  options: { rounds: { type: "string", default: "7" }, "large-base-mib": { type: "string", default: "1024" } },
});

const dockerfile = (base: string) => `FROM ${base}
COPY package.json .
RUN node -e 'fs.writeFileSync("dependencies", crypto.randomBytes(1e6))'
COPY server.js .
RUN node --check server.js
`;

/** Gives the function that calls the webhook, and returns when the registry has the new image. */
async function withBerth(site: Site, namespace: string, name: string, { url }: GitRepository) {
  const [kube, registry] = await Promise.all([site.kube(), site.registryClient()]);
  const key = { namespace, name };
  await site.oc("create", "imagestream", name, "-n", namespace);
  await kube.create(BuildConfigs, {
    metadata: key,
    spec: {
      source: { git: { uri: url } },
      strategy: { type: "Docker" },
      output: { to: { kind: "ImageStreamTag", name: `${name}:latest` } },
      triggers: [{ type: "Generic", generic: { secret: "bench" } }],
    },
  });
  const current = () => registry.getManifest(`${namespace}/${name}`, "latest").then(({ digest }) => digest, String);
  return {
    async build(): Promise<void> {
      const before = await current();
      await kube.request("POST", pathOf(BuildConfigs, key, "webhooks/bench/generic"), { body: {} });
      await waitFor("the image", async () => (await current()) !== before, LONG_WAIT);
    },
    async settle(): Promise<void> {
      const hasEnded = async () =>
        (await kube.list(Builds, { namespace })).items.every(({ status }) => status?.completionTimestamp);
      await waitFor("the build to end", hasEnded, LONG_WAIT);
      // The kubelet looks at its containers once a second, and the rounds must not fall into step with that.
      await pause(1000 + Math.random() * 1000);
    },
  };
}

/** Gives the function that builds the working copy with the storage of a given name, and pushes the image. */
async function byHand(site: Site, namespace: string, { folder }: GitRepository) {
  await symlink("/bin/false", join(site.scratch, "netavark"));
  const env = { CONTAINERS_HELPER_BINARY_DIR: site.scratch };
  const policy = await site.file("policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}');
  const login = { auth: btoa(`admin:${(await site.access()).token}`) };
  const logins = await site.file("auth.json", JSON.stringify({ auths: { [await site.registry()]: login } }));
  const shared = [`--signature-policy=${policy}`, `--authfile=${logins}`];
  const image = `${await site.registry()}/${namespace}/by-hand`;
  // Its mounts then end with it, also when it fails.
  const apart = Object.assign(new Site(site.data.root), { through: ["unshare", "--mount"] });
  return async (storage: string) => {
    const at = ["root", "runroot"].map((name) => `--${name}=${join(site.scratch, storage, name)}`);
    const buildah = (verb: string, ...args: string[]) =>
      apart.must("buildah", ["--storage-driver=overlay", ...at, verb, ...shared, ...args], { env });
    await buildah("build", ...BUILD_FLAGS, `--tag=${image}`, folder);
    await buildah("push", image);
  };
}

/** Builds a base image that adds 4,096 files of random bytes to the small one. */
async function largeBase(site: Site, host: GitHost, namespace: string, small: string): Promise<string> {
  const bytes = Number(options["large-base-mib"]) * 256;
  const fill = `for (let n = 0; n < 4096; n++) fs.writeFileSync("/tmp/" + n, crypto.randomBytes(${bytes}))`;
  const repository = await host.create("base", { Dockerfile: `FROM ${small}\nRUN node -e '${fill}'` });
  await (await withBerth(site, namespace, "base", repository)).build();
  return `${await site.registry()}/${namespace}/base:latest`;
}

async function measure(site: Site, host: GitHost) {
  const namespace = await newProject(site, "bench");
  const small = `${await site.registry()}/openshift/nodejs:latest`;
  const create = (name: string, base: string) =>
    host.create(name, { Dockerfile: dockerfile(base), "package.json": "{}" });
  const repository = await create("app", small);
  const onLarge = await create("on-large", await largeBase(site, host, namespace, small));
  const [berth, hand] = [
    await withBerth(site, namespace, "app", repository),
    await byHand(site, namespace, repository),
  ];
  const berthOnLarge = await withBerth(site, namespace, "on-large", onLarge);
  const uploaded = async () => Number((await metricsOf(site)).match(/^berth_registry_uploaded_bytes_total (.*)/m)?.[1]);
  const rounds = [];
  // In turns, so that a change in the machine's load falls on all. The first round only warms up.
  for (let round = 0; round <= Number(options.rounds); round++) {
    for (const one of [repository, onLarge]) await one.commit({ "server.js": `console.log("${randomUUID()}");\n` });
    const before = await uploaded();
    const own = await secondsTaken(berth.build);
    const bytes = (await uploaded()) - before;
    await berth.settle();
    const large = await secondsTaken(berthOnLarge.build);
    await berth.settle();
    rounds.push({
      own,
      large,
      bytes,
      empty: await secondsTaken(() => hand(`empty-${round}`)),
      warm: await secondsTaken(() => hand("warm")),
    });
    console.error(rounds.at(-1));
  }
  return rounds.slice(1);
}

const [site, port] = [await Site.create(), await freePort()];
const host = await GitHost.start(port);
const cleanUp = () => Promise.all([site.destroy(), host.stop()]);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cleanUp().finally(() => process.exit(1)));
try {
  await site.berth("up", "--isolated", "--host-port", String(port));
  const rounds = await measure(site, host);
  const own = median(rounds.map((round) => round.own));
  const rows = (["empty", "warm"] as const).map((storage) => {
    const base = median(rounds.map((round) => round[storage]));
    if (own - base > MAX_EXTRA_SECONDS) process.exitCode = 1;
    const label = `webhook to image against Buildah with ${storage} storage, seconds`;
    return [label, own.toFixed(2), base.toFixed(2), `${(own - base).toFixed(2)} more`, `${MAX_EXTRA_SECONDS} more`];
  });
  const large = median(rounds.map((round) => round.large));
  if (large / own > MAX_LARGE_RATIO) process.exitCode = 1;
  const onLarge = [large.toFixed(2), own.toFixed(2), `${(large / own).toFixed(2)}×`, `${MAX_LARGE_RATIO}×`];
  rows.push(["on the large base against the small, seconds", ...onLarge]);
  // The changed file and the configurations of the steps after it take a few kilobytes.
  const { layers } = (await (await site.registryClient()).getManifest("openshift/nodejs", "latest")).manifest;
  const [base, bytes] = [
    layers.reduce((sum, { size }) => sum + size, 0),
    Math.max(...rounds.map((round) => round.bytes)),
  ];
  if (bytes > base / 1000) process.exitCode = 1;
  const share = `${((100 * bytes) / base).toFixed(3)}%`;
  rows.push(["a rebuild's uploads against the base image, bytes", String(bytes), String(base), share, "0.1%"]);
  console.log(table(["MEASURE", "BERTH", "BASE", "RESULT", "AT MOST"], rows));
} finally {
  await cleanUp();
}
