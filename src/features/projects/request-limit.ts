import { randomUUID } from "node:crypto";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { ESSENTIAL } from "#core/store/group-commit";
import { ObjectTable } from "#core/store/objects";
import type { Store } from "#core/store/store";
import { count } from "#core/support/amounts";
import { MINUTE } from "#core/support/duration";
import { storedUser } from "#features/users/tables";
import { forbidden } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";
import { isMaster, type User } from "#runtime/auth/authority";
import type { Config } from "#runtime/config/config";
import type { NamespaceStorage } from "./namespace-storage.ts";
import { ProjectRequests, REQUESTER } from "./schemas.ts";

type Limits = Config["projects"]["limits"];

interface LimitContext {
  store: Store;
  namespaces: NamespaceStorage;
  limits: Limits;
  /** What the names of Berth's users and groups start with. */
  prefix: string;
}

/** A request that is under way, on any replica. Its namespace may not exist yet. */
interface Reservation extends KubeObject {
  user: string;
  project: string;
  expiresAt: number;
}

const reservations = new ObjectTable<Reservation>("projectreservations.berth.dev");

/** Longer than the cluster may take to make a namespace. It only matters if the server dies meanwhile. */
const RESERVED_FOR_MS = 2 * MINUTE;
/** As in OpenShift, so many projects that are still being deleted do not count. */
const FREE_WHILE_TERMINATING = 2;

/** Runs `create` unless the caller has as many projects as they may ask for. */
export async function withinLimit<T>(
  { store, namespaces, limits, prefix }: LimitContext,
  call: Call,
  project: string,
  create: () => Promise<T>,
): Promise<T> {
  const user = call.user.name;
  const max = await maxProjectsOf(store, limits, call.user, prefix);
  if (max === undefined) return create();

  const key = { name: randomUUID() };
  const earlier = await store.write(async (tx) => {
    const all = await reservations.list(tx.db);
    for (const old of all) if (old.expiresAt <= tx.now) await reservations.remove(tx, keyOf(old));
    await reservations.put(tx, { metadata: key, user, project, expiresAt: tx.now + RESERVED_FOR_MS });
    return all.filter((one) => one.user === user && one.expiresAt > tx.now).map((one) => one.project);
  }, call);
  try {
    // Listed after the reservation, so each earlier request is in one of the two.
    const { items } = await namespaces.list(call, { selector: EVERYTHING });
    const own = items.filter(({ metadata }) => metadata?.annotations?.[REQUESTER] === user);
    const terminating = own.filter(({ metadata }) => metadata?.deletionTimestamp).length;
    const others = new Set([...earlier, ...own.map((one) => keyOf(one).name)].filter((name) => name !== project));
    const used = others.size - Math.min(terminating, FREE_WHILE_TERMINATING);
    if (used < max) return await create();
    throw forbidden(
      ProjectRequests,
      project,
      `user ${user} cannot create more than ${count(max, "project")}, and has ${used}`,
    );
  } finally {
    await store.write((tx) => reservations.remove(tx, key), ESSENTIAL);
  }
}

async function maxProjectsOf({ db }: Store, limits: Limits, user: User, prefix: string): Promise<number | undefined> {
  if (limits.length === 0 || isMaster(user)) return undefined;
  const labels = (await storedUser(db, user.name, prefix))?.metadata?.labels ?? {};
  return limits.find(
    ({ selector, group }) =>
      (group === undefined || user.groups.includes(group) || user.groups.includes(prefix + group)) &&
      Object.entries(selector).every(([key, value]) => labels[key] === value),
  )?.maxProjects;
}
