import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { KubeClient } from "#core/kube/client";
import type { ProgramResult } from "#core/support/subprocess";
import { type Site, uniqueName } from "./site.ts";

export const PASSWORD = "pass: wörd & more";

/** A user of a site, logged in with a kubeconfig of their own. */
export interface LoggedInUser {
  name: string;
  token: string;
  /** What `oc login` printed. */
  welcome: string;
  kube: KubeClient;
  kubeconfig: string;
  oc(...args: string[]): Promise<string>;
  /** Whatever its exit code turns out to be. */
  tryOc(...args: string[]): Promise<ProgramResult>;
  berth(...args: string[]): Promise<ProgramResult>;
}

/** With a token, at the cluster's API server if there is one. */
export async function logIn(site: Site, prefix: string): Promise<LoggedInUser> {
  const name = uniqueName(prefix);
  const token = await site.berth("user", "add", name);
  const { apiServer: server, apiCa: ca = "" } = await site.access();
  return { ...(await runLogin(site, name, { server, ca }, `--token=${token}`)), ...clientOf(server, ca, token) };
}

/** With a password, at the front door. */
export async function signIn(site: Site, prefix: string): Promise<LoggedInUser> {
  const name = uniqueName(prefix);
  await site.must("berth", ["user", "add", name, "--password-stdin"], { input: `${PASSWORD}\n` });
  const [{ url: server }, ca] = await Promise.all([site.access(), readFile(site.caFile, "utf8")]);
  const user = await runLogin(site, name, { server, ca }, `--username=${name}`, `--password=${PASSWORD}`);
  return { ...user, ...clientOf(server, ca, await user.oc("whoami", "-t")) };
}

function clientOf(server: string, ca: string, token: string) {
  return { token, kube: new KubeClient({ server, ca, token }) };
}

async function runLogin(site: Site, name: string, { server, ca }: { server: string; ca: string }, ...flags: string[]) {
  const options = { env: { KUBECONFIG: join(site.scratch, `${name}.kubeconfig`) } };
  const oc = (...args: string[]) => site.must("oc", args, options);
  return {
    name,
    welcome: await oc("login", server, ...flags, `--certificate-authority=${await site.file(`${name}.crt`, ca)}`),
    kubeconfig: options.env.KUBECONFIG,
    oc,
    tryOc: (...args: string[]) => site.run("oc", args, options),
    berth: (...args: string[]) => site.run("berth", [...args, "--kubeconfig", options.env.KUBECONFIG]),
  };
}
