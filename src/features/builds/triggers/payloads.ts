import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { FIRST_ISSUE_ONLY } from "#runtime/api/decode";
import { badRequest } from "#runtime/api/errors";
import { buildRequestSchema, type Commit, commitSchema } from "../schema.ts";
import type { WebhookType } from "../spec.ts";

// What Git hosts send when something is pushed, in one form.

/** One ref that a push changed. */
export interface GitPush {
  /** As sent: `main`, `refs/heads/main` or `refs/tags/v1`. A generic webhook may name none. */
  ref?: string;
  commit?: Commit;
  deleted?: boolean;
}

/** One call of a webhook, whichever Git host sent it. */
export interface WebhookDelivery extends Pick<z.infer<typeof buildRequestSchema>, "env" | "dockerStrategyOptions"> {
  /** Empty for a host's test of the webhook. */
  pushes: GitPush[];
  defaultBranch?: string;
}

const PING: WebhookDelivery = { pushes: [] };
const NO_COMMIT = /^0+$/;

const text = z.string().optional();
const person = z.object({ name: text, email: text }).optional();
const hostedCommit = z.object({ id: text, message: text, author: person, committer: person });
const repository = z.object({ default_branch: text }).optional();

const genericPush = commitSchema.extend({ ref: text });
const generic = buildRequestSchema
  .pick({ env: true, dockerStrategyOptions: true })
  .extend({ git: genericPush.extend({ refs: z.array(genericPush).optional() }).optional() });

const githubOrGitlab = z.object({
  ref: z.string(),
  after: text,
  checkout_sha: text,
  deleted: z.boolean().optional(),
  head_commit: hostedCommit.optional(),
  commits: z.array(hostedCommit).default([]),
  repository,
  project: repository,
});

const cloudCommit = z.object({ hash: text, message: text, author: z.object({ raw: text }).optional() });
const cloudRef = z.object({ type: text, name: z.string(), target: cloudCommit.optional() }).optional();
const cloudChange = z.object({
  new: cloudRef,
  old: cloudRef,
  closed: z.boolean().optional(),
  commits: z.array(cloudCommit).default([]),
});
const bitbucketCloud = z.object({
  push: z.object({ changes: z.array(cloudChange).min(1) }),
  repository: z.object({ mainbranch: z.object({ name: text }).optional() }).optional(),
});
const bitbucketServer = z.object({
  changes: z.array(z.object({ refId: text, ref: z.object({ id: text }).optional(), toHash: z.string() })).min(1),
});

type Reader = (body: unknown) => WebhookDelivery;

/** The headers that name the event, and a reader for each event. */
const HOSTS: Record<Exclude<WebhookType, "generic">, { headers: string[]; events: Record<string, Reader> }> = {
  github: {
    headers: ["X-GitHub-Event", "X-Gogs-Event", "X-Gitea-Event"],
    events: { push: readHostedPush, ping: () => PING },
  },
  gitlab: { headers: ["X-Gitlab-Event"], events: { "Push Hook": readHostedPush, "Tag Push Hook": readHostedPush } },
  bitbucket: {
    headers: ["X-Event-Key"],
    events: { "repo:push": readCloudPush, "repo:refs_changed": readServerPush, "diagnostics:ping": () => PING },
  },
};

/** It throws BadRequest for an event or a body that it does not know. */
export function readDelivery(type: WebhookType, headers: IncomingHttpHeaders, body: unknown): WebhookDelivery {
  if (type === "generic") {
    const { git: { refs, ...push } = {}, ...options } = parse(generic, body ?? {});
    return { ...options, pushes: (refs?.length ? refs : [push]).map(({ ref, ...commit }) => pushOf(ref, commit)) };
  }
  const { headers: names, events } = HOSTS[type];
  const event = names.map((name) => headers[name.toLowerCase()]).find(Boolean);
  if (!event) throw badRequest(`the request has no ${names[0]} header`);
  const read = new Map(Object.entries(events)).get(String(event));
  if (!read) throw badRequest(`the event "${event}" starts no build; send only ${Object.keys(events).join(", ")}`);
  return read(body);
}

function readHostedPush(body: unknown): WebhookDelivery {
  const { ref, after, checkout_sha, deleted, head_commit, commits, repository, project } = parse(githubOrGitlab, body);
  const hash = head_commit?.id ?? checkout_sha ?? after ?? commits.at(-1)?.id;
  const { id: _, ...details } = head_commit ?? commits.find(({ id }) => id === hash) ?? {};
  const push = pushOf(ref, { commit: hash, ...details });
  return {
    pushes: [deleted ? { ref, deleted } : push],
    defaultBranch: project?.default_branch ?? repository?.default_branch,
  };
}

function readCloudPush(body: unknown): WebhookDelivery {
  const { push, repository } = parse(bitbucketCloud, body);
  const pushes = push.changes.flatMap(({ new: after, old: before, closed, commits: [newest] }): GitPush[] => {
    const { type, name } = after ?? before ?? {};
    if (!name) return [];
    const ref = `refs/${type?.endsWith("tag") ? "tags" : "heads"}/${name}`;
    const { hash, message, author: { raw = "" } = {} } = after?.target ?? newest ?? {};
    const [authorName, email] = raw.split(/ ?[<>]/);
    const author = raw ? { name: authorName, email } : undefined;
    return [closed || !hash ? { ref, deleted: true } : pushOf(ref, { commit: hash, message, author })];
  });
  return { pushes, defaultBranch: repository?.mainbranch?.name };
}

function readServerPush(body: unknown): WebhookDelivery {
  const { changes } = parse(bitbucketServer, body);
  return { pushes: changes.map(({ refId, ref, toHash }) => pushOf(ref?.id ?? refId, { commit: toHash })) };
}

function pushOf(ref: string | undefined, commit: Commit): GitPush {
  if (!commit.commit) return { ref };
  return NO_COMMIT.test(commit.commit) ? { ref, deleted: true } : { ref, commit };
}

function parse<T>(schema: z.ZodType<T>, body: unknown): T {
  const { data, error } = schema.safeParse(body, FIRST_ISSUE_ONLY);
  const [issue] = error?.issues ?? [];
  if (issue) throw badRequest(`the payload is not understood: ${z.core.toDotPath(issue.path)}: ${issue.message}`);
  return data as T;
}
