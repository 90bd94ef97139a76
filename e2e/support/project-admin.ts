import { Namespaces, RoleBindings } from "#core/kinds/kubernetes";
import type { KubeObject } from "#core/kinds/objects";
import type { ProgramResult } from "#core/support/subprocess";
import { type Site, uniqueName } from "./site.ts";
import { newProject } from "./web-app.ts";

type Client = "oc" | "kubectl";

/** A project, and the commands of an ordinary user who is its admin. */
export class ProjectAdmin {
  readonly project: string;
  readonly user: string;
  readonly #site: Site;

  private constructor(site: Site, project: string) {
    this.project = project;
    this.user = `${project}-admin`;
    this.#site = site;
  }

  /** `atEnd` is given the work of removing the project. */
  static async create(site: Site, prefix: string, atEnd: (remove: () => Promise<void>) => void): Promise<ProjectAdmin> {
    const team = new ProjectAdmin(site, await newProject(site, prefix));
    const kube = await site.kube();
    atEnd(() => kube.delete(Namespaces, { name: team.project }).catch(() => undefined));
    await team.#bind("ClusterRole", "admin");
    return team;
  }

  /** Gives the user a right in the project that its admin does not have. */
  async grant(resources: string, verb: string): Promise<void> {
    const role = uniqueName("more");
    await this.#site.oc("create", "role", role, `--verb=${verb}`, `--resource=${resources}`, "-n", this.project);
    await this.#bind("Role", role);
  }

  run(client: Client, ...args: string[]): Promise<ProgramResult> {
    return this.#site.run(client, this.#asUser(args));
  }

  must(client: Client, ...args: string[]): Promise<string> {
    return this.#site.must(client, this.#asUser(args));
  }

  oc(...args: string[]): Promise<string> {
    return this.must("oc", ...args);
  }

  apply(object: KubeObject, ...flags: string[]): Promise<ProgramResult> {
    return this.#site.run("oc", this.#asUser(["apply", "-f", "-", ...flags]), { input: JSON.stringify(object) });
  }

  /** Gives the object as it was stored. */
  async create<T extends KubeObject>(object: T, ...flags: string[]): Promise<T> {
    const { code, stdout, stderr } = await this.apply(object, "-o", "json", ...flags);
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout);
  }

  /** The error of a command that must fail. */
  async refusalOf(client: Client, ...args: string[]): Promise<string> {
    return errorOf(await this.run(client, ...args));
  }

  refusal(...args: string[]): Promise<string> {
    return this.refusalOf("oc", ...args);
  }

  async refusalToCreate(object: KubeObject): Promise<string> {
    return errorOf(await this.apply(object));
  }

  #asUser(args: string[]): string[] {
    return [`--as=${this.user}`, `--namespace=${this.project}`, ...args];
  }

  async #bind(kind: string, name: string): Promise<void> {
    const apiGroup = RoleBindings.group;
    await (await this.#site.kube()).create(RoleBindings, {
      metadata: { namespace: this.project, name: uniqueName(name) },
      roleRef: { apiGroup, kind, name },
      subjects: [{ apiGroup, kind: "User", name: this.user }],
    });
  }
}

function errorOf({ code, stdout, stderr }: ProgramResult): string {
  if (code === 0) throw new Error(`it was allowed: ${stdout}${stderr}`);
  return stderr.trim();
}
