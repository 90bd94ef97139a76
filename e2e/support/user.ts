import { join } from "node:path";
import { KubeClient } from "#core/kube/client";
import type { ProgramResult } from "#core/support/subprocess";
import { type Site, uniqueName } from "./site.ts";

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

export async function logIn(site: Site, prefix: string): Promise<LoggedInUser> {
  const name = uniqueName(prefix);
  const token = await site.berth("user", "add", name);
  const { apiServer, apiCa = "" } = await site.access();
  const options = { env: { KUBECONFIG: join(site.scratch, `${name}.kubeconfig`) } };
  const oc = (...args: string[]) => site.must("oc", args, options);
  const ca = await site.file(`${name}.crt`, apiCa);
  return {
    name,
    token,
    welcome: await oc("login", apiServer, `--token=${token}`, `--certificate-authority=${ca}`),
    kube: new KubeClient({ server: apiServer, ca: apiCa, token }),
    kubeconfig: options.env.KUBECONFIG,
    oc,
    tryOc: (...args) => site.run("oc", args, options),
    berth: (...args) => site.run("berth", [...args, "--kubeconfig", options.env.KUBECONFIG]),
  };
}
