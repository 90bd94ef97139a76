import { describe, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { BuildConfigs, Builds } from "../schema.ts";
import { buildApi, WEB } from "../testing/build-api.ts";
import { GIT } from "../testing/objects.ts";
import { chooseCommit } from "./branch-filter.ts";
import { readDelivery } from "./payloads.ts";

const HASH = "a".repeat(40);
const NONE = "0".repeat(40);
const ADA = { name: "Ada", email: "ada@example.test" };

/** For each host: the type in the URL, the headers, and a push of `hash` to a ref. */
const HOSTS = {
  generic: ["generic", {}, (ref, commit) => ({ git: { ref, commit } })],
  "a post-receive hook": ["generic", {}, (ref, commit) => ({ git: { refs: [{ ref, commit }] } })],
  GitHub: ["github", { "x-github-event": "push" }, (ref, after) => ({ ref, after })],
  Gogs: ["github", { "x-gogs-event": "push" }, (ref, id) => ({ ref, head_commit: { id } })],
  GitLab: ["gitlab", { "x-gitlab-event": "Push Hook" }, (ref, id) => ({ ref, commits: [{ id: "older" }, { id }] })],
  "Bitbucket Cloud": [
    "bitbucket",
    { "x-event-key": "repo:push" },
    (ref, hash) => {
      const [, kind, name] = ref.split("/");
      return { push: { changes: [{ new: { type: kind === "tags" ? "tag" : "branch", name, target: { hash } } }] } };
    },
  ],
  "Bitbucket Server": [
    "bitbucket",
    { "x-event-key": "repo:refs_changed" },
    (id, toHash) => ({ changes: [{ ref: { id }, toHash }] }),
  ],
};

describe.each(Object.entries(HOSTS))("a push from %s", (_, [type, headers, payload]) => {
  const choose = (wanted, ref, hash = HASH) => chooseCommit(readDelivery(type, headers, payload(ref, hash)), wanted);
  const skipped = { skipped: expect.any(String) };

  test("builds its commit only if it is to the config's ref", () => {
    expect(choose("dev", "refs/heads/dev")).toMatchObject({ commit: { commit: HASH } });
    expect(choose("refs/heads/dev", "refs/heads/dev")).toMatchObject({ commit: { commit: HASH } });
    expect(choose("v1", "refs/tags/v1")).toMatchObject({ commit: { commit: HASH } });
    expect(choose("dev", "refs/heads/main")).toEqual(skipped);
    expect(choose("refs/heads/dev", "refs/tags/dev")).toEqual(skipped);
    expect(choose("dev", "refs/heads/dev", NONE)).toEqual(skipped);
  });

  test("that names no default branch builds only for main or master, and never with its own commit", () => {
    expect(choose(undefined, "refs/heads/main")).toEqual({});
    expect(choose(undefined, "refs/heads/master")).toEqual({});
    expect(choose(undefined, "refs/heads/feature")).toEqual({
      skipped: expect.stringContaining("spec.source.git.ref"),
    });
    expect(choose(undefined, "refs/tags/main")).toEqual(skipped);
    expect(choose(undefined, "refs/tags/v1")).toEqual(skipped);
  });
});

test.each([
  ["github", { "x-github-event": "push" }, "repository"],
  ["gitlab", { "x-gitlab-event": "Push Hook" }, "project"],
])("with no ref, %s builds the default branch, whatever its name", (type, headers, field) => {
  const commits = [{ id: HASH, message: "Mend it", author: ADA }];
  const push = (ref) => ({ ref, after: HASH, commits, [field]: { default_branch: "trunk" } });
  const choose = (ref) => chooseCommit(readDelivery(type, headers, push(ref)), undefined);
  expect(choose("refs/heads/trunk")).toEqual({ commit: { commit: HASH, message: "Mend it", author: ADA } });
  expect(choose("refs/heads/master")).toEqual({ skipped: "the push was to master, and the config builds trunk" });
});

describe("the endpoint", () => {
  async function hooked(triggers, git = { ...GIT, ref: "main" }) {
    const api = await buildApi();
    await api.create({ triggers, source: { git } });
    const post = (tail, body?, headers = {}, name = "web") =>
      fetch(`${api.url}${pathOf(BuildConfigs, { ...WEB, name }, "webhooks")}/${tail}`, {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: typeof body === "object" ? JSON.stringify(body) : body,
      });
    return { ...api, post, builds: async () => (await api.kube.list(Builds)).items };
  }

  test("takes the secret in place of credentials, and keeps it out of the build", async () => {
    const { post, builds } = await hooked([{ type: "GitHub", github: { secret: "open-sesame" } }]);
    const push = { ref: "refs/heads/main", head_commit: { id: HASH, author: ADA }, base_ref: null };
    const reply = await post("open-sesame/github", push, { "x-github-event": "push" });
    expect([reply.status, (await reply.json()).metadata.name]).toEqual([200, "web-1"]);
    const revision = { git: { commit: HASH, author: ADA } };
    expect(await builds()).toMatchObject([{ spec: { revision, triggeredBy: [{ githubWebHook: { revision } }] } }]);
    expect(JSON.stringify(await builds())).not.toContain("sesame");
  });

  test("answers alike for a wrong secret, another trigger's, a missing Secret and a missing config", async () => {
    const { post, builds, world, url } = await hooked([
      { type: "GitHub", github: { secret: "for-github" } },
      { type: "Generic", generic: { secretReference: { name: "hook" } } },
    ]);
    const refused = [
      post("wrong/generic"),
      post("for-github/generic"),
      post("/generic"),
      post("a/generic", "", {}, "no"),
    ];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 401, 401, 401]);
    expect((await post("for-github/svn")).status).toBe(404);
    expect((await fetch(url + pathOf(BuildConfigs, WEB, "instantiate"), { method: "POST" })).status).toBe(401);
    expect(await builds()).toEqual([]);

    world.secrets.set("hook", { data: { WebHookSecretKey: btoa("stored\n") } });
    expect((await post("stored/generic")).status).toBe(200);
    world.refuses = ({ subresource }) => subresource === "webhooks";
    expect((await post("stored/generic")).status).toBe(403);
    expect(await builds()).toHaveLength(1);
  });

  test("starts nothing for a ping, another branch, another event or a broken payload", async () => {
    const { post, builds } = await hooked([{ type: "GitHub", github: { secret: "s" } }]);
    const send = async (event, body) => (await post("s/github", body, { "x-github-event": event })).json();
    expect(await send("ping", {})).toMatchObject({ code: 200 });
    expect(await send("push", { ref: "refs/heads/dev" })).toMatchObject({
      code: 200,
      message: expect.stringContaining("was to dev"),
    });
    for (const [event, body] of [
      ["issues", {}],
      ["constructor", {}],
      ["push", {}],
      ["push", "{"],
    ]) {
      expect(await send(event, body)).toMatchObject({ code: 400 });
    }
    expect(await builds()).toEqual([]);
  });

  test("follows the branch after the # of the repository's address, as the build does", async () => {
    const { post, builds } = await hooked([{ type: "GitHub", github: { secret: "s" } }], { uri: `${GIT.uri}#dev` });
    const repository = { default_branch: "main" };
    const push = (ref, after) => post("s/github", { ref, after, repository }, { "x-github-event": "push" });
    await push("refs/heads/main", "b".repeat(40));
    await push("refs/heads/dev", HASH);
    expect(await builds()).toMatchObject([{ spec: { revision: { git: { commit: HASH } } } }]);
  });

  test("a generic one builds whatever its body, and sets variables only if it is allowed to", async () => {
    const { post } = await hooked([
      { type: "Generic", generic: { secret: "plain" } },
      { type: "Generic", generic: { secret: "trusted", allowEnv: true } },
    ]);
    const env = [{ name: "A", value: "1" }];
    const envOf = async (reply) => (await reply.json()).spec.strategy.dockerStrategy.env;
    const plain = await post("plain/generic", { env });
    expect([plain.headers.get("warning"), await envOf(plain)]).toEqual([
      expect.stringContaining("allowEnv"),
      undefined,
    ]);
    const onlyArguments = await post("plain/generic", { env: [], dockerStrategyOptions: { buildArgs: env } });
    expect(onlyArguments.headers.get("warning")).toContain("allowEnv");
    const yaml = { "content-type": "application/yaml" };
    expect(await envOf(await post("trusted/generic", "env: [{name: A, value: '1'}]", yaml))).toEqual(env);
    const garbled = await post("plain/generic", "not json");
    expect([garbled.status, garbled.headers.get("warning")]).toEqual([200, expect.stringContaining("left out")]);
  });
});
