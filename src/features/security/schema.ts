import { z } from "zod";
import { resourceType } from "#core/kinds/objects";
import { kindSchema } from "#runtime/api/schema";

export const SCC_ANNOTATION = "openshift.io/scc";
export const REQUIRED_SCC_ANNOTATION = "openshift.io/required-scc";

const id = z
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const names = (description: string) => z.array(z.string()).optional().describe(description);
const flag = (description: string) => z.boolean().default(false).describe(description);

const idRange = z.object({ min: id.default(0), max: id }).refine(({ min, max }) => min <= max, "min is above max");

const groupStrategy = z
  .object({
    type: z.enum(["MustRunAs", "RunAsAny"]).default("RunAsAny"),
    ranges: z.array(idRange).optional().describe("For MustRunAs. The default is the project's range."),
  })
  .prefault({});

const runAsUser = z
  .object({
    type: z.enum(["MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny"]),
    uid: id.optional().describe("For MustRunAs."),
    uidRangeMin: id.optional().describe("For MustRunAsRange. The default is the project's range."),
    uidRangeMax: id.optional(),
  })
  .superRefine(({ type, uid, uidRangeMin: min, uidRangeMax: max }, context) => {
    if (type === "MustRunAs" && uid === undefined) context.addIssue("MustRunAs needs a uid");
    if ((min === undefined) !== (max === undefined)) context.addIssue("uidRangeMin and uidRangeMax go together");
    else if ((min ?? 0) > (max ?? 0)) context.addIssue("uidRangeMin is above uidRangeMax");
  });

const seLinuxContext = z.object({
  type: z.enum(["MustRunAs", "RunAsAny"]),
  seLinuxOptions: z
    .object({ user: z.string(), role: z.string(), type: z.string(), level: z.string() })
    .partial()
    .optional()
    .describe("For MustRunAs. The default level is the project's."),
});

export const sccSchema = kindSchema("What a pod may ask of its node, and the defaults that it gets.", {
  priority: z.int().nonnegative().optional().describe("Higher ones are tried first."),
  users: names("Those who may use it, besides those whom a role gives the verb `use`."),
  groups: names("Groups that may use it."),

  allowPrivilegedContainer: flag("Allows privileged containers."),
  allowPrivilegeEscalation: z.boolean().default(true).describe("Allows a process to gain rights, as by setuid."),
  defaultAllowPrivilegeEscalation: z.boolean().optional(),
  allowedCapabilities: names("What a container may add; `*` is any."),
  defaultAddCapabilities: names("Added to each container that does not drop them."),
  requiredDropCapabilities: names("Dropped from every container."),
  readOnlyRootFilesystem: flag("Makes every container's root file system read-only."),
  seccompProfiles: names("runtime/default, unconfined, localhost/FILE or `*`. The first is the default."),
  allowedUnsafeSysctls: names("Names, or prefixes that end in `*`."),
  forbiddenSysctls: names("Names, or prefixes that end in `*`."),
  userNamespaceLevel: z.enum(["AllowHostLevel", "RequirePodLevel"]).optional(),

  allowHostNetwork: flag("Allows hostNetwork."),
  allowHostPorts: flag("Allows a container's hostPort."),
  allowHostPID: flag("Allows hostPID."),
  allowHostIPC: flag("Allows hostIPC."),
  allowHostDirVolumePlugin: flag("Allows hostPath volumes."),
  volumes: names("The types of volume that are allowed; `*` is all. The default is all."),
  allowedFlexVolumes: z.array(z.object({ driver: z.string() })).optional(),

  runAsUser,
  seLinuxContext,
  fsGroup: groupStrategy,
  supplementalGroups: groupStrategy,
}).superRefine((scc, context) => {
  const complain = (field: string, message: string) => context.addIssue({ code: "custom", path: [field], message });
  if (scc.defaultAllowPrivilegeEscalation && !scc.allowPrivilegeEscalation) {
    complain("defaultAllowPrivilegeEscalation", "cannot be true while allowPrivilegeEscalation is false");
  }
  for (const field of ["allowedCapabilities", "defaultAddCapabilities"] as const) {
    const both = scc[field]?.find((capability) => scc.requiredDropCapabilities?.includes(capability));
    if (both) complain(field, `${both} is in requiredDropCapabilities too`);
  }
  const unknown = scc.seccompProfiles?.find((profile) => !SECCOMP_PROFILE.test(profile));
  if (unknown) complain("seccompProfiles", `"${unknown}" is not runtime/default, unconfined, localhost/FILE or *`);
});

const SECCOMP_PROFILE = /^(\*|(runtime|docker)\/default|unconfined|localhost\/.+)$/;

export type Scc = z.infer<typeof sccSchema>;
export type IdRange = z.infer<typeof idRange>;

export const Sccs = resourceType<Scc>(
  "security.openshift.io/v1",
  "SecurityContextConstraints",
  "securitycontextconstraints",
  "cluster",
);

export function nameOf({ metadata }: Scc): string {
  return metadata?.name ?? "";
}
