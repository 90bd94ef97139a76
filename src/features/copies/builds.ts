import type { CopyUser } from "#core/images/copies";
import { parseReference } from "#core/images/reference";
import { keyOf, qualifiedName } from "#core/kinds/objects";
import { numberOf } from "#features/builds/names";
import { type Build, BuildConfigs } from "#features/builds/schema";
import type { BaseCopies } from "#features/builds/services";
import { configKeyOf, configTable } from "#features/builds/tables";
import type { Context } from "#runtime/controller/context";
import type { Copies } from "./copies.ts";
import { optsOut } from "./pod-copies.ts";
import { probe } from "./probe.ts";
import { type ProjectImage, readRecord, updateRecord } from "./records.ts";

/** A BuildConfig is the workload of its builds. Only they can tell which images its source names. */
export function baseCopies(context: Context, copies: Copies): BaseCopies {
  const { store } = context;

  async function useOf(build: Build, name: string): Promise<{ key: ProjectImage; user?: CopyUser } | undefined> {
    const [image, configKey] = [copies.nameOf(name), configKeyOf(build)];
    const config = configKey && (await configTable.get(store.db, configKey));
    if (!image || optsOut(build) || optsOut(config)) return undefined;
    const { kind } = BuildConfigs;
    const user = config && {
      resource: qualifiedName(BuildConfigs),
      kind,
      name: configKey.name,
      workload: `${kind}/${configKey.name}`,
      indirect: { build: numberOf(build) },
    };
    return { key: { project: keyOf(build).namespace ?? "", image }, user };
  }

  function addUser(key: ProjectImage, user: CopyUser): Promise<void> {
    const withUser = (users: CopyUser[]) =>
      users.some(({ workload, indirect }) => workload === user.workload && !indirect)
        ? users
        : [...users.filter(({ workload }) => workload !== user.workload), user];
    return updateRecord(store, key, ({ users }) => ({ users: withUser(users) }), { create: true });
  }

  return {
    async find(build, name, hasFailed) {
      const { key, user } = (await useOf(build, name)) ?? {};
      const record = key && (await readRecord(store.db, key));
      const copy = record && (await copies.find(record, user?.workload));
      if (!copy || !(hasFailed || "cause" in (await probe(context, copies, key, true)))) return undefined;
      if (user) await addUser(key, user);
      await copies.reportUse("build", build, (await readRecord(store.db, key)) ?? record, copy);
      return copy;
    },

    async notePull(build, name) {
      const { key, user } = (await useOf(build, name)) ?? {};
      if (!key || !user) return;
      await addUser(key, user);
      const answer = parseReference(key.image).digest ? undefined : await probe(context, copies, key, false);
      if (!answer || !("digest" in answer)) return;
      const run = { digest: answer.digest, at: store.now() };
      await updateRecord(store, key, ({ ran }) => ({ ran: { ...ran, [user.workload]: run } }));
    },
  };
}
