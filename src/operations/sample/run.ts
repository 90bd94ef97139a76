import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { Namespaces } from "#core/kinds/kubernetes";
import { timestamp } from "#core/support/duration";
import { writeJson } from "#core/support/files";
import { adminClient } from "#operations/cluster/cluster";
import { addNode } from "#operations/cluster/node/lifecycle";
import { IMAGE_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { findProgram } from "#operations/cluster/programs/ensure";
import { busyboxLayer } from "#operations/platform/recipes";
import { type Access, caFile, registryOf } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import { RegistryClient } from "#runtime/registry-client/client";
import { SampleClient, type SampleDependencies, type SampleReporter, TOOLS } from "./client.ts";
import { SampleRepository } from "./repository.ts";
import { ENVIRONMENTS, runAlone, runOnCluster } from "./steps.ts";

/** Runs the sample. Since it prunes, it runs once for a data directory, and only if its projects do not exist yet. */
export async function runSample(data: DataDirectory, access: Access, reporter: SampleReporter): Promise<void> {
  if (existsSync(data.path("sample"))) return reporter.say("The sample was played before in this data directory.");
  const kube = adminClient(access);
  const ca = await readFile(caFile(data), "utf8");
  const registry = new RegistryClient(registryOf(access), { ca, token: access.token });
  try {
    for (const name of [TOOLS, ...ENVIRONMENTS]) {
      if (await kube.find(Namespaces, { name }))
        return reporter.say(`The sample is skipped, because a project named ${name} exists.`);
    }
    await writeJson(data.path("sample"), { startedAt: timestamp() });

    const serverLayer = await findServerLayer();
    const sample = new SampleClient({ kube, registry, reporter, data, router: access.router, serverLayer });
    const isAlone = access.apiServer === access.url;
    if (isAlone) await runAlone(sample);
    else await runOnCluster(sample, await SampleRepository.find(sample, data), () => addNode(data, reporter.say));
  } finally {
    await Promise.all([kube.close(), registry.close()]);
  }
}

async function findServerLayer(): Promise<SampleDependencies["serverLayer"]> {
  const [busybox, catatonit] = await Promise.all([IMAGE_PROGRAMS.busybox, IMAGE_PROGRAMS.catatonit].map(findProgram));
  return busybox && catatonit && busyboxLayer({ busybox, catatonit });
}
