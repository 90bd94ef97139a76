import { fileURLToPath } from "node:url";
import { shortDigest } from "#core/images/digest";
import type { KubeClient } from "#core/kube/client";
import { sh } from "#core/support/shell";
import { outputOf } from "#core/support/subprocess";
import { ProjectRequests } from "#features/projects/schemas";
import { ask } from "#features/retention/client";
import { ImagePrunes, type PruneReport, TrashPrunes } from "#features/retention/schemas";
import { assembleImage, type ImageFile } from "#operations/platform/assemble";
import { pushImage } from "#operations/platform/image";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { RouterAddresses } from "#runtime/config/router";
import type { RegistryClient } from "#runtime/registry-client/client";
import { ImageStreamTags } from "#services/streams/schemas";

export const TOOLS = "tools";
export const STREAM = "app";
const WEB_PORT = 8080;

/** Shows the user what the sample does, as it does it. */
export interface SampleReporter {
  /** Starts the next numbered step. */
  step(text: string): void;
  /** Shows the command line that would do what the sample does next. */
  command(line: string): void;
  say(text: string): void;
  pruned(report: PruneReport, what: "images" | "trash"): void;
}

/** What the sample works with. The caller closes the clients. */
export interface SampleDependencies {
  kube: KubeClient;
  registry: RegistryClient;
  reporter: SampleReporter;
  data: DataDirectory;
  /** Absent when there is no cluster. */
  router?: RouterAddresses;
  /** The files of a web server. With none, the images are pushed but cannot run. */
  serverLayer?: Record<string, ImageFile>;
}

export function greeting(version: number): string {
  return `Hello from version ${version}`;
}

/** The sample's actions on projects and images. Each is reported as the command that a user would type. */
export class SampleClient {
  readonly kube: KubeClient;
  readonly reporter: SampleReporter;
  readonly router: RouterAddresses | undefined;
  readonly #dependencies: SampleDependencies;

  constructor(dependencies: SampleDependencies) {
    this.kube = dependencies.kube;
    this.reporter = dependencies.reporter;
    this.router = dependencies.router;
    this.#dependencies = dependencies;
  }

  async newProject(name: string): Promise<void> {
    this.reporter.command(`oc new-project ${name}`);
    await this.kube.create(ProjectRequests, { metadata: { name } });
  }

  /** Runs `oc`, which is installed only with a cluster. */
  async oc(...args: string[]): Promise<void> {
    const { data } = this.#dependencies;
    this.reporter.command(sh`oc ${args}`);
    const env = { KUBECONFIG: data.path("kubeconfig"), KUBECACHEDIR: data.path("run", "oc-cache") };
    await outputOf(data.path("bin", "oc"), args, { cwd: example(".."), env });
  }

  newApp(project: string, template: string, parameter: string): Promise<void> {
    return this.oc("new-app", "-n", project, "-f", `examples/${template}`, "-p", parameter);
  }

  /** Pushes a ready-made image, for when nothing can be built. */
  async push(version: number): Promise<void> {
    const { serverLayer, registry } = this.#dependencies;
    const page = { "/www/index.html": { content: `${greeting(version)}\n` } };
    const image = await assembleImage({
      layers: serverLayer ? [serverLayer, page] : [page],
      config: {
        Entrypoint: ["/bin/catatonit", "--", "/bin/httpd", "-f", "-p", String(WEB_PORT), "-h", "/www"],
        ExposedPorts: { [`${WEB_PORT}/tcp`]: {} },
        User: "1001",
      },
    });
    this.reporter.command(`skopeo copy oci:app-v${version} docker://$BERTH_REGISTRY/${TOOLS}/${STREAM}:latest`);
    await pushImage(registry, `${TOOLS}/${STREAM}`, "latest", image);
    this.reporter.say(`The image stream ${TOOLS}/${STREAM} now has ${shortDigest(image.digest)}`);
  }

  async tag(from: string, to: string): Promise<void> {
    this.reporter.command(`oc tag -n ${TOOLS} ${STREAM}:${from} ${STREAM}:${to}`);
    const { image } = await this.kube.get(ImageStreamTags, tagKey(from));
    const tag = { name: to, from: { kind: "ImageStreamImage", name: `${STREAM}@${image?.metadata?.name}` } };
    await this.kube.replace(ImageStreamTags, { metadata: tagKey(to), tag });
  }

  async deleteTag(tag: string): Promise<void> {
    this.reporter.command(`oc tag -n ${TOOLS} -d ${STREAM}:${tag}`);
    await this.kube.delete(ImageStreamTags, tagKey(tag));
  }

  /** Prunes all that can be pruned and empties the trash, in the sample's own project only. */
  async prune(): Promise<void> {
    const spec = { namespace: TOOLS, keepYoungerThan: "0s", confirm: true };
    this.reporter.command(`berth prune images -n ${TOOLS} --keep-younger-than=0s --keep-tag-revisions=0 --confirm`);
    this.reporter.pruned(await ask(this.kube, ImagePrunes, { ...spec, keepTagRevisions: 0 }), "images");
    this.reporter.command(`berth prune trash -n ${TOOLS} --keep-younger-than=0s --confirm`);
    this.reporter.pruned(await ask(this.kube, TrashPrunes, spec), "trash");
  }
}

function tagKey(tag: string): { namespace: string; name: string } {
  return { namespace: TOOLS, name: `${STREAM}:${tag}` };
}

/** The path of a file in the package's `examples/`. */
export function example(name: string): string {
  return fileURLToPath(new URL(`../../../examples/${name}`, import.meta.url));
}
