import { Agent, request } from "undici";
import { Namespaces } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { ProjectRequests } from "#features/projects/schemas";
import { ImageHolds } from "#features/retention/holds/schemas";
import { addUser, grant } from "#features/users/client";
import { GRANTABLE_ROLES } from "#features/users/grantable";
import { uniqueName } from "../support/site.ts";
import type { Probe } from "./probes.ts";
import { type Caller, CLUSTER_WIDE, DIGEST, PROJECT } from "./table.ts";

/** A project with a held image, and a token for each caller. */
export interface AccessFixture {
  project: string;
  /** The stranger's. */
  otherProject: string;
  digest: string;
  users: string[];
  tokens: Map<Caller, string | undefined>;
}

const AT_ONCE = 16;

export async function createFixture(
  root: KubeClient,
  rootToken: string,
  push: (stream: string) => Promise<string>,
): Promise<AccessFixture> {
  const [project, otherProject] = [uniqueName("access"), uniqueName("other")];
  await Promise.all([project, otherProject].map((name) => root.create(ProjectRequests, { metadata: { name } })));
  const digest = await push(`${project}/web`);
  await root.create(ImageHolds, {
    metadata: { namespace: project, name: "held" },
    spec: { stream: "web", digest, reason: "a test" },
  });
  // Else the hold would be a reason to refuse the project's deletion, even to those who may.
  await root.patch(Namespaces, { name: project }, { metadata: { annotations: { "berth.dev/force-delete": "true" } } });

  const fixture: AccessFixture = {
    project,
    otherProject,
    digest,
    users: [],
    tokens: new Map([
      ["anonymous", undefined],
      ["root", rootToken],
    ]),
  };
  for (const caller of [...GRANTABLE_ROLES, "stranger"] as const) {
    const name = uniqueName(caller);
    fixture.users.push(name);
    fixture.tokens.set(caller, (await addUser(root, name)).token);
    if (caller === "stranger") await grant(root, { kind: "User", name, role: "admin", project: otherProject });
    else
      await grant(root, {
        kind: "User",
        name,
        role: caller,
        project: CLUSTER_WIDE.includes(caller) ? undefined : project,
      });
  }
  return fixture;
}

/** Sends every probe as every caller, and describes each answer that is not as the table says. */
export async function sendProbes(
  probes: Probe[],
  fixture: AccessFixture,
  server: string,
  ca: string | undefined,
): Promise<string[]> {
  const dispatcher = new Agent({ connect: { ca }, connections: AT_ONCE });
  const fill = (text: string) => text.replaceAll(PROJECT, fixture.project).replaceAll(DIGEST, fixture.digest);

  async function attempt({ method, path, body, allowed, hidden }: Probe, caller: Caller): Promise<string | undefined> {
    const token = fixture.tokens.get(caller);
    const sent = body && fill(JSON.stringify(body));
    const reply = await request(server + fill(path), {
      dispatcher,
      method,
      body: sent,
      headers: {
        authorization: token && `Bearer ${token}`,
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        // Only the front proxy may say who the caller is.
        "x-remote-user": "admin",
        "x-remote-group": "system:masters",
      },
    });
    const status = reply.statusCode;
    const isOutsider = caller === "stranger" || caller === "anonymous";
    const isOpenWatch = status === 200 && path.includes("watch=true");
    if (isOpenWatch && !isOutsider) reply.body.on("error", () => undefined).destroy();
    const text = isOpenWatch && !isOutsider ? "" : await reply.body.text();

    const complaint = (what: string) =>
      `${method} ${path} ${sent ?? ""}: ${caller} ${what} (${status} ${text.slice(0, 200)})`;
    const refused = status === 401 || status === 403 || (hidden === true && status === 404);
    if (status >= 500) return complaint("met a fault");
    if (refused === allowed.includes(caller)) return complaint(refused ? "is refused" : "is let in");
    const secrets = [fixture.project, fixture.digest].filter((secret) => !`${fill(path)} ${sent}`.includes(secret));
    return isOutsider && secrets.some((secret) => text.includes(secret))
      ? complaint("is told of the project")
      : undefined;
  }

  const pending = probes.flatMap((probe) => [...fixture.tokens.keys()].map((caller) => () => attempt(probe, caller)));
  const complaints: (string | undefined)[] = [];
  async function work(): Promise<void> {
    for (let next = pending.pop(); next; next = pending.pop()) complaints.push(await next());
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work)).finally(() => dispatcher.destroy());
  return complaints.filter((complaint) => complaint !== undefined).sort();
}
