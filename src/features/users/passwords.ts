import { badRequest, notFound, refuseInvalid } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { type FrontDoor, NO_FRONT_DOOR } from "./front-door.ts";
import { hashPassword } from "./password-hash.ts";
import { passwordProblem, type UserPassword, UserPasswords, Users, userPasswordSchema } from "./schemas.ts";
import { passwordTable, userTable } from "./tables.ts";
import { endSignIns } from "./tokens.ts";

/** Sets and removes passwords. Neither they nor their hashes can be read. */
export function passwordResource({ store }: Context, frontDoor: FrontDoor | undefined): Resource<UserPassword> {
  return {
    type: UserPasswords,
    schema: userPasswordSchema,
    storage: {
      async create(call, { apiVersion, kind, spec: { user: name, password } }) {
        if (!frontDoor) throw badRequest(NO_FRONT_DOOR);
        const message = passwordProblem(password);
        refuseInvalid(UserPasswords, name, message ? [{ field: "spec.password", message }] : []);
        const hash = await hashPassword(password);
        await store.write(async (tx) => {
          if (!(await userTable.get(tx.db, { name }))) throw notFound(Users, name);
          await passwordTable.put(tx, { metadata: { name }, hash });
          await endSignIns(tx, name);
        }, call);
        return { apiVersion, kind, metadata: { name }, spec: { user: name } };
      },

      delete: ({ name, dryRun }) =>
        store.write(
          async (tx) => {
            if (!(await passwordTable.get(tx.db, { name }))) throw notFound(UserPasswords, name);
            await passwordTable.remove(tx, { name });
            await endSignIns(tx, name);
            return undefined;
          },
          { dryRun, essential: true },
        ),
    },
  };
}
