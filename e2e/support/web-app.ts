import type { Container, PodSpec } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Pods, ServiceAccounts, Services } from "#core/kinds/kubernetes";
import { outputOf, type ProgramResult } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { ProjectRequests } from "#features/projects/schemas";
import { assembleImage, stackImages } from "#operations/platform/assemble";
import { type OciImage, pushImage } from "#operations/platform/image";
import { busyboxLayer } from "#operations/platform/recipes";
import { programPath } from "./programs.ts";
import { type Site, uniqueName } from "./site.ts";

export const WEB_PORT = 8080;

let tools: Promise<OciImage> | undefined;

async function assembleTools(): Promise<OciImage> {
  const programs = {
    busybox: { path: await programPath("busybox") },
    catatonit: { path: await programPath("catatonit") },
  };
  return assembleImage({ layers: [await busyboxLayer(programs)], config: {} });
}

/** An image that answers every request for `/` with `text`. It has busybox's tools too. */
export async function webImage(text: string): Promise<OciImage> {
  // Compressing busybox takes a fifth of a second, so a file does it once.
  tools ??= assembleTools();
  const page = assembleImage({ layers: [{ "/www/index.html": { content: text } }], config: {} });
  return stackImages(await Promise.all([tools, page]), {
    Entrypoint: ["/bin/catatonit", "--"],
    Cmd: ["httpd", "-f", "-p", String(WEB_PORT), "-h", "/www"],
    Env: ["PATH=/bin"],
    User: "1001",
    ExposedPorts: { [`${WEB_PORT}/tcp`]: {} },
  });
}

/** Pushes a web image to `project/stream[:tag]`. */
export async function pushWebImage(site: Site, name: string, text: string): Promise<Digest> {
  const [repository = "", tag = "latest"] = name.split(":");
  const [client, image] = await Promise.all([site.registryClient(), webImage(text)]);
  await pushImage(client, repository, tag, image).finally(() => client.close());
  return image.digest;
}

/** Makes a project with a unique name, and waits until its pods can pull. */
export async function newProject(site: Site, prefix: string): Promise<string> {
  const namespace = uniqueName(prefix);
  const kube = await site.kube();
  await kube.create(ProjectRequests, { metadata: { name: namespace } });
  const account = () => kube.get(ServiceAccounts, { namespace, name: "default" });
  await waitFor(`the pull secret of ${namespace}`, async () => (await account()).imagePullSecrets?.length);
  return namespace;
}

export interface WebPod {
  readonly project: string;
  readonly digest: Digest;
  /** The address of its Service, for `fetchInside`. */
  readonly url: string;
}

type PodExtras = Partial<PodSpec> & Pick<Container, "volumeMounts">;

/** Runs a pod and a Service, both named `web`, in a new project, and waits until they answer with `text`. */
export async function runWebPod(site: Site, text: string, more: PodExtras = {}): Promise<WebPod> {
  const project = await newProject(site, "web");
  const digest = await pushWebImage(site, `${project}/web`, text);
  const kube = await site.kube();
  const metadata = { namespace: project, name: "web", labels: { app: "web" } };
  const { volumeMounts, ...spec } = more;
  const container = { name: "web", image: `${INTERNAL_REGISTRY}/${project}/web@${digest}`, volumeMounts };
  await kube.create(Pods, { metadata, spec: { ...spec, containers: [container] } });
  const service = await kube.create(Services, {
    metadata,
    spec: { selector: metadata.labels, ports: [{ port: WEB_PORT }] },
  });
  const url = `http://${service.spec?.clusterIP}:${WEB_PORT}/`;
  await awaitAnswer(site, url, text);
  await site.kubectl("wait", "-n", project, "pod/web", "--for=condition=Ready");
  return { project, digest, url };
}

/** The body at an http URL, as a node's network sees it: Services' and pods' addresses work, their names do not. */
export async function fetchInside(site: Site, url: string, node = "node1"): Promise<string> {
  const enter = ["--target", String(await site.pidOf(node)), "--net"];
  return (
    await outputOf("nsenter", [...enter, await programPath("curl"), "-fsS", "--noproxy", "*", "-m", "3", url])
  ).trim();
}

export async function awaitAnswer(site: Site, url: string, text: string, node?: string): Promise<void> {
  const answers = async () => {
    const body = await fetchInside(site, url, node);
    if (body !== text) throw new Error(`it answered "${body}"`);
    return true;
  };
  await waitFor(`${url} to answer "${text}"`, answers, { timeoutMs: 90_000, intervalMs: 250 });
}

/** Runs a shell command in the pod of `runWebPod`. */
export function execIn(site: Site, { project }: Pick<WebPod, "project">, command: string): Promise<ProgramResult> {
  return site.run("kubectl", ["exec", "-n", project, "web", "--", "sh", "-c", command]);
}

/** The shell command for an HTTP request from a pod. Static busybox's wget cannot be relied on. */
export function httpGet(address: string, port: number): string {
  return `printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 3 ${address} ${port}`;
}
