import { type KubeObject, keyOf, qualifiedName } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import { ReadCache } from "#core/store/read-cache";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { requireActiveNamespace } from "#runtime/api/namespaces";
import type { Call } from "#runtime/api/resource";
import { BINDINGS, type Roles } from "#runtime/auth/roles";
import type { Context } from "#runtime/controller/context";
import { clusterRoleOf } from "./grantable.ts";
import type { RolePolicy } from "./policy.ts";
import type { ResolvedBinding } from "./rbac.ts";
import { EVERY_PROJECT, type Grant, Grants, grantName } from "./schemas.ts";

interface StoredGrant extends KubeObject {
  spec: Grant;
  /** A new project of the same name inherits no grant. */
  projectUid?: string;
}

export const storedGrants = new ObjectTable<StoredGrant>(qualifiedName(Grants));

/** The only rule of Kubernetes's own `view` that a server with no cluster needs. */
const seeNamespace = { verbs: ["get"], apiGroups: [""], resources: ["namespaces"] };

/** The roles as a cluster would aggregate them. */
export function aggregate({ view = [], edit = [], admin = [], ...others }: Roles): Roles {
  const viewer = [seeNamespace, ...view];
  return { ...others, view: viewer, edit: [...viewer, ...edit], admin: [...viewer, ...edit, ...admin] };
}

type StoredPolicyDependencies = Pick<Context, "store" | "findNamespace">;

/** The roles of a server with no cluster. */
export class StoredPolicy implements RolePolicy {
  readonly #context: StoredPolicyDependencies;
  readonly #roles: Roles;
  readonly #cache: ReadCache<ResolvedBinding[]>;

  constructor(context: StoredPolicyDependencies, roles: Roles) {
    this.#roles = aggregate(roles);
    this.#context = context;
    this.#cache = new ReadCache(context.store, 4 * 1024 * 1024);
  }

  async bindings(namespace: string | undefined): Promise<ResolvedBinding[]> {
    const scopes = namespace ? [EVERY_PROJECT, namespace] : [EVERY_PROJECT];
    return (await Promise.all(scopes.map((scope) => this.#bindingsIn(scope)))).flat();
  }

  async grants(): Promise<Grant[]> {
    return (await storedGrants.list(this.#context.store.db)).map(({ spec }) => spec);
  }

  async grant(spec: Grant): Promise<void> {
    const { store, findNamespace } = this.#context;
    const project = spec.project ? await requireActiveNamespace(findNamespace, spec.project, Grants) : {};
    await store.write((tx) =>
      storedGrants.put(tx, { metadata: keyFor(spec), spec, projectUid: project.metadata?.uid }),
    );
  }

  revoke(grant: Grant): Promise<void> {
    return this.#context.store.write((tx) => storedGrants.remove(tx, keyFor(grant)));
  }

  forget(user: string): Promise<void> {
    return this.#context.store.write((tx) => removeWhere(tx, ({ kind, name }) => kind === "User" && name === user));
  }

  /** For the transaction that removes a project. */
  removeAllIn(tx: Tx, { namespace }: Call): Promise<void> {
    return removeWhere(tx, ({ project }) => project === namespace);
  }

  async #bindingsIn(scope: string): Promise<ResolvedBinding[]> {
    const uid = scope === EVERY_PROJECT ? undefined : (await this.#context.findNamespace(scope))?.metadata?.uid;
    const read = async (db: Db) => ({
      value: await readBindings(db, this.#roles, scope, uid),
      topics: [storedGrants.topic],
    });
    return (await this.#cache.get(`${uid} ${scope}`, read)) ?? [];
  }
}

async function readBindings(db: Db, roles: Roles, scope: string, uid: string | undefined): Promise<ResolvedBinding[]> {
  const granted = (await storedGrants.list(db, { namespace: scope }))
    .filter(({ projectUid }) => projectUid === uid)
    .map(({ spec: { role, kind, name } }) => ({ role: clusterRoleOf(role), subjects: [{ kind, name }] }));
  const stock = BINDINGS.filter(({ namespace = EVERY_PROJECT }) => namespace === scope);
  return [...stock, ...granted].map(({ role, subjects }) => ({ subjects, rules: roles[role] ?? [] }));
}

function keyFor(grant: Grant) {
  return { namespace: grant.project ?? EVERY_PROJECT, name: grantName(grant) };
}

async function removeWhere(tx: Tx, matches: (grant: Grant) => boolean): Promise<void> {
  for (const stored of await storedGrants.list(tx.db)) {
    if (matches(stored.spec)) await storedGrants.remove(tx, keyOf(stored));
  }
}
