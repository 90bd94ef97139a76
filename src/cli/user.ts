import { text } from "node:stream/consumers";
import { Command } from "commander";
import type { KubeClient } from "#core/kube/client";
import { UsageError } from "#core/support/errors";
import type * as Requests from "#features/users/client";
import { GRANTABLE_ROLES, grantableRole } from "#features/users/grantable";
import type { Grant } from "#features/users/schemas";
import { DataDirectory } from "#runtime/config/data-directory";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { command, type DataOptions, duration, examples } from "./command.ts";
import { count, print, printable, progress, report, table } from "./output.ts";

interface GrantOptions extends ClientOptions {
  group?: boolean;
  allProjects?: boolean;
}

function userCommand(nameAndArguments: string, summary: string): Command {
  return clientCommand(nameAndArguments, summary, { byProject: false });
}

async function withUserApi<T>(
  options: ClientOptions,
  work: (requests: typeof Requests, client: KubeClient) => Promise<T>,
) {
  const requests = await import("#features/users/client");
  return withClient(options, (client) => work(requests, client));
}

/** Refuses an empty name, which in a request's path would mean the whole collection. */
function requireName(name: string): string {
  if (name === "") throw new UsageError("the name is empty");
  return name;
}

async function readPassword(): Promise<string> {
  if (process.stdin.isTTY) throw new UsageError("a terminal would show the password; give it through a pipe or a file");
  const { passwordProblem } = await import("#features/users/schemas");
  const password = (await text(process.stdin)).replace(/\r?\n$/, "");
  const problem = passwordProblem(password);
  if (problem) throw new UsageError(`the password ${problem}`);
  if (password.length < 8) progress("warning: a password of under 8 characters is easy to guess");
  return password;
}

const add = userCommand("add <name>", "add a user, and print a token for oc login --token")
  .option("--expires <duration>", "how long the token works, such as 12h or 90d (default: until revoked)", duration)
  .option("--password-stdin", "also set a password, for oc login -u and the console")
  .addHelpText("after", examples("berth user add alice --expires 90d", "berth user add bob --password-stdin"))
  .action(async (name: string, options: ClientOptions & { expires?: string; passwordStdin?: boolean }) => {
    const password = options.passwordStdin ? await readPassword() : undefined;
    const { isNew, ...issued } = await withUserApi(options, ({ addUser }, client) =>
      addUser(client, name, options.expires, password),
    );
    if (!isNew) progress(`${name} was a user already. This is one more token; the earlier ones still work.`);
    report(options, { user: name, ...issued }, ({ token }) => token);
  });

const password = userCommand("password <name>", "change or remove a user's password, and end their sign-ins")
  .option("--password-stdin", "read the new password")
  .option("--remove", "leave the user with none")
  .addHelpText("after", examples("berth user password bob --password-stdin", "berth user password bob --remove"))
  .action(async (name: string, options: ClientOptions & { passwordStdin?: boolean; remove?: boolean }) => {
    if (options.passwordStdin === options.remove) throw new UsageError("give either --password-stdin or --remove");
    const password = options.remove ? undefined : await readPassword();
    await withUserApi(options, ({ setPassword, removePassword }, client) =>
      password ? setPassword(client, requireName(name), password) : removePassword(client, requireName(name)),
    );
    report(options, { user: name }, () => `${password ? "Changed" : "Removed"} the password of ${name}.`);
  });

const replaceAdminToken = command("replace-admin-token", "give the administrator a new token, and end the old one")
  .addHelpText("after", examples("berth user replace-admin-token"))
  .action(async (options: DataOptions) => {
    const { replaceAdminToken } = await import("#operations/cluster/admin-token");
    await replaceAdminToken(new DataDirectory(options.data), progress);
    print('The administrator has a new token. For this shell: eval "$(berth env)"');
  });

const list = userCommand("list", "show the users, with their groups and roles")
  .addHelpText("after", examples("berth user list"))
  .action(async (options: ClientOptions) => {
    const users = await withUserApi(options, ({ listUsers }, client) => listUsers(client));
    const rows = users.map(({ name, tokens, groups, grants }) => [
      name,
      String(tokens.length),
      groups.join(", "),
      grants.map((grant) => `${grant.role} in ${scopeOf(grant)}`).join(", "),
    ]);
    report(options, { users }, () => table(["NAME", "TOKENS", "GROUPS", "ROLES"], rows));
  });

const remove = userCommand("remove <name>", "remove a user, with their tokens, memberships and roles")
  .addHelpText("after", examples("berth user remove alice"))
  .action(async (name: string, options: ClientOptions) => {
    await withUserApi(options, ({ removeUser }, client) => removeUser(client, requireName(name)));
    report(options, { removed: name }, () => `Removed ${name}.`);
  });

const tokens = userCommand("tokens [name]", "show the ids of the tokens, and when they expire")
  .addHelpText("after", examples("berth user tokens alice"))
  .action(async (name: string | undefined, options: ClientOptions) => {
    const tokens = await withUserApi(options, ({ listTokens }, client) => listTokens(client, name));
    const rows = tokens.map(({ id, user, createdAt = "", expiresAt = "never" }) => [id, user, createdAt, expiresAt]);
    report(options, { tokens }, () => table(["ID", "USER", "CREATED", "EXPIRES"], rows));
  });

const revokeTokens = userCommand("revoke-tokens <name> [id]", "revoke all of a user's tokens, or one")
  .addHelpText("after", examples("berth user revoke-tokens alice"))
  .action(async (name: string, id: string | undefined, options: ClientOptions) => {
    const revoked = await withUserApi(options, ({ revokeTokens }, client) =>
      revokeTokens(client, requireName(name), id),
    );
    report(options, { revoked }, () => `Revoked ${count(revoked, "token")} of ${name}.`);
  });

const grants = userCommand("grants [project]", "show who has which role in the projects that you administer")
  .addHelpText("after", examples("berth user grants shop"))
  .action(async (project: string | undefined, options: ClientOptions) => {
    const all = await withUserApi(options, ({ listGrants }, client) => listGrants(client));
    const grants = all.filter((grant) => project === undefined || grant.project === project);
    const rows = grants.map((grant) => [scopeOf(grant), grant.role, grant.kind, grant.name]);
    report(options, { grants }, () => table(["PROJECT", "ROLE", "KIND", "NAME"], rows));
  });

function roleCommand(verb: "grant" | "revoke", summary: string, outcome: string): Command {
  return userCommand(`${verb} <name> <role> [project]`, summary)
    .option("--group", "the name is a group's")
    .option("--all-projects", "in every project, present and future")
    .addHelpText(
      "after",
      examples(`berth user ${verb} alice edit shop`, `berth user ${verb} support view --group --all-projects`),
    )
    .action(async (name: string, roleName: string, project: string | undefined, options: GrantOptions) => {
      const role = grantableRole(roleName);
      if (!role) throw new UsageError(`"${roleName}" is not one of the roles: ${GRANTABLE_ROLES.join(", ")}`);
      if (options.allProjects ? project !== undefined : !project)
        throw new UsageError("name a project, or give --all-projects");
      const grant: Grant = { kind: options.group ? "Group" : "User", name, role, project };
      await withUserApi(options, (requests, client) => requests[verb](client, grant));
      report(options, grant, () =>
        printable(`${grant.kind} ${name} ${outcome} the role ${role} in ${scopeOf(grant)}.`),
      );
    });
}

function scopeOf({ project }: Grant): string {
  return project ?? "all projects";
}

export const user = new Command("user")
  .description("manage users, their tokens and their roles")
  .addHelpText("after", examples("berth user add alice", "berth user grant alice edit shop"))
  .addCommand(add)
  .addCommand(password)
  .addCommand(list)
  .addCommand(remove)
  .addCommand(tokens)
  .addCommand(revokeTokens)
  .addCommand(replaceAdminToken)
  .addCommand(roleCommand("grant", `give a role: ${GRANTABLE_ROLES.join(", ")}`, "has"))
  .addCommand(roleCommand("revoke", "take a role away", "no longer has"))
  .addCommand(grants);
