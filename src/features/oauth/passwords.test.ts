import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { keyOf } from "#core/kinds/objects";
import { KubeClient } from "#core/kube/client";
import { Store } from "#core/store/store";
import { DAY, MINUTE, SECOND } from "#core/support/duration";
import { waitFor } from "#core/support/wait";
import { addUser, removePassword, removeUser, revokeTokens, setPassword } from "#features/users/client";
import { deriveKey } from "#features/users/password-hash";
import { passwordTable, tokenTable, userTable } from "#features/users/tables";
import { addSignInToken, nameOf, SIGN_INS_PER_USER, tokenAuthenticator } from "#features/users/tokens";
import { TestServer } from "#server/testing/test-server";
import { OAuthAccessTokens, UserOAuthAccessTokens } from "./access-tokens.ts";
import { CLI_CLIENT } from "./authorization-request.ts";
import { addCode, CODE_LIFETIME_MS, redeemCode } from "./codes.ts";
import { countTry, FREE_TRIES, PasswordCheck } from "./password-check.ts";
import { answerIn, OAuthClient, PKCE } from "./testing/oauth-client.ts";

const PASSWORD = "correct: hörse";
const SLOW = { timeout: 60_000 };

let server: TestServer;
let client: OAuthClient;
beforeAll(async () => {
  server = await TestServer.start();
  client = new OAuthClient(server);
  await addUser(server.kube, "ann", undefined, PASSWORD);
});
afterAll(() => server.destroy());

async function memoryStore(now = Date.now) {
  const store = await Store.open(":memory:", now);
  onTestFinished(() => store.close());
  await store.write((tx) => userTable.put(tx, { metadata: { name: "ann" } }));
  return store;
}

describe("codes", SLOW, () => {
  test("one works once, and presenting it again revokes its token", async () => {
    const code = await client.code("ann", PASSWORD);
    const { access_token } = await client.exchange(code);
    expect(await client.accepts(access_token)).toBe(true);
    expect(await client.exchange(code)).toMatchObject({ error: "invalid_grant" });
    expect(await client.accepts(access_token)).toBe(false);
  });

  test("a wrong one is refused, and so is someone else's, which its owner can still use", async () => {
    const code = await client.code("ann", PASSWORD);
    const others = [
      { code: "guessed" },
      { code_verifier: "w".repeat(43) },
      { code_verifier: "" },
      { client_id: CLI_CLIENT },
      { redirect_uri: "http://127.0.0.1:1/callback" },
    ];
    for (const other of others) expect(await client.exchange(code, other)).toMatchObject({ error: "invalid_grant" });
    expect(await client.accepts(code)).toBe(false);
    expect(await client.exchange(code)).toMatchObject({ token_type: "Bearer", expires_in: 86_400 });
  });

  test("one that is still to be redeemed ends when its user's tokens are revoked", async () => {
    await addUser(server.kube, "leaver", undefined, PASSWORD);
    const [theirs, anothers] = [await client.code("leaver", PASSWORD), await client.code("ann", PASSWORD)];
    await revokeTokens(server.kube, "leaver");
    expect(await client.exchange(theirs)).toMatchObject({ error: "invalid_grant" });
    expect(await client.exchange(anothers)).toMatchObject({ token_type: "Bearer" });
  });

  test("one expires", async () => {
    let now = Date.now();
    const store = await memoryStore(() => now);
    const code = await store.write((tx) => addCode(tx, "ann", { client: "c", redirectUri: "r", responseType: "code" }));
    now += CODE_LIFETIME_MS;
    await expect(redeemCode(store, { code, client: "c" }, DAY)).rejects.toThrow("has expired");
    now -= 1;
    expect(await redeemCode(store, { code, client: "c" }, DAY)).toMatch(/^sha256~/);
  });

  test.each([
    { redirect_uri: "https://foreign.example/callback" },
    { redirect_uri: "http://127.0.0.1.foreign.example/callback" },
    { redirect_uri: "http://127.0.0.1:80@foreign.example/callback" },
    { redirect_uri: "http://127.0.0.1:1/callback/../other" },
    { redirect_uri: "" },
    { client_id: "console" },
    { client_id: "openshift-challenging-client" },
    { client_id: "unknown" },
    { code_challenge: "" },
    { code_challenge_method: "plain" },
    { response_type: "token" },
    { scope: "user:info" },
  ])("a request with %j is redirected nowhere", async (change) => {
    const valid = {
      client_id: CLI_CLIENT,
      response_type: "code",
      redirect_uri: "http://127.0.0.1:1/callback",
      ...PKCE,
    };
    expect((await client.get("/oauth/authorize", valid)).status).toBe(302);
    const { status, headers } = await client.get("/oauth/authorize", { ...valid, ...change });
    expect([status, headers.get("location")]).toEqual([400, null]);
  });
});

describe("passwords", SLOW, () => {
  test("a script gets a token in the redirect, and a browser is never asked for a password", async () => {
    const { access_token } = answerIn(await client.challenge("ann", PASSWORD, { response_type: "token" }));
    expect(await client.accepts(access_token)).toBe(true);
    const parameters = { client_id: "openshift-challenging-client", response_type: "token" };
    const { status, headers } = await client.get("/oauth/authorize", parameters);
    expect([status, headers.get("www-authenticate")]).toEqual([401, null]);
  });

  test("failed tries are limited, alike for a name that is no user's, until the password is set again", async () => {
    await addUser(server.kube, "bob", undefined, PASSWORD);
    for (const name of ["bob", "nobody"]) {
      const tries = Array.from({ length: FREE_TRIES + 2 }, async () => (await client.challenge(name, "guess")).text());
      expect((await Promise.all(tries)).filter((text) => text.includes("is wrong"))).toHaveLength(FREE_TRIES);
      expect(await (await client.challenge(name, PASSWORD)).text()).toContain("too many failed tries");
    }
    await setPassword(server.kube, "bob", PASSWORD);
    expect((await client.challenge("bob", PASSWORD)).status).toBe(302);
  });

  test("failures elsewhere do not pause a user where they last signed in, and signing in there lifts no pause", async () => {
    const cheap = { salt: "", cost: { N: 1024, r: 1, p: 1 } };
    const [store, hash] = [await memoryStore(() => 0), { ...cheap, key: deriveKey(PASSWORD, cheap) }];
    await store.write((tx) => passwordTable.put(tx, { metadata: { name: "ann" }, hash }));
    const check = new PasswordCheck(store);
    const from = (address: string, password: string) =>
      check.run({ user: "ann", password }, address, async () => "in").catch(({ reason }) => reason);
    expect(await from("desk", PASSWORD)).toBe("in");
    for (let tried = 0; tried < FREE_TRIES; tried++) await from(`other ${tried}`, "guess");
    expect([await from("desk", PASSWORD), await from("other", PASSWORD)]).toEqual(["in", "TooManyRequests"]);
    for (let tried = 0; tried < FREE_TRIES; tried++) await from("desk", "guess");
    expect(await from("desk", PASSWORD)).toBe("TooManyRequests");
  });

  test("the console's page puts no token in a browser's address", async () => {
    const reply = await server.fetch("/oauth/authorize?client_id=openshift-challenging-client&response_type=token", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ user: "ann", password: PASSWORD }),
    });
    expect(reply.status).toBe(400);
  });

  test("the pause doubles up to 15 minutes, and a day's rest ends it", () => {
    const after = (count: number, ms: number) => () => countTry({ count, at: 0 }, ms);
    expect(after(5, 29 * SECOND)).toThrow("1 second");
    expect(after(6, 59 * SECOND)).toThrow("1 second");
    expect([after(5, 30 * SECOND)(), after(5000, 15 * MINUTE)(), after(50, DAY + 1)()]).toMatchObject(
      [6, 5001, 1].map((count) => ({ count })),
    );
  });

  test.each([
    ["changed", (name: string) => setPassword(server.kube, name, "another")],
    ["removed", (name: string) => removePassword(server.kube, name)],
    ["a former user's", (name: string) => removeUser(server.kube, name).then(() => addUser(server.kube, name))],
  ])("one that is %s signs in no more, and its codes and tokens end", async (name, change) => {
    await addUser(server.kube, name, undefined, PASSWORD);
    const [token, code] = [await client.token(name, PASSWORD), await client.code(name, PASSWORD)];
    expect(await client.accepts(token)).toBe(true);
    await change(name);
    expect(await client.accepts(token)).toBe(false);
    expect(await client.exchange(code)).toMatchObject({ error: "invalid_grant" });
    expect((await client.challenge(name, PASSWORD)).status).toBe(401);
  });
});

describe("tokens", SLOW, () => {
  test("a user sees and revokes only their own, and the administrator anyone's", async () => {
    const [eve, token] = [await server.newUser(), await client.token("ann", PASSWORD)];
    const ann = new KubeClient({ server: server.url, ca: server.ca, token });
    onTestFinished(() => ann.close());
    const { items } = await ann.list(UserOAuthAccessTokens);
    expect(new Set(items.map(({ userName }) => userName))).toEqual(new Set(["ann"]));
    expect((await eve.kube.list(UserOAuthAccessTokens)).items).toMatchObject([{ userName: eve.name }]);

    for (const type of [OAuthAccessTokens, UserOAuthAccessTokens])
      for (const item of items) await eve.kube.delete(type, keyOf(item));
    expect(await client.accepts(token)).toBe(true);
    for (const item of items) await server.kube.delete(OAuthAccessTokens, keyOf(item));
    expect(await client.accepts(token)).toBe(false);
  });

  test("one from a sign-in expires", async () => {
    const brief = await TestServer.start({ config: "signIn: {tokenLifetime: 1s}" });
    onTestFinished(() => brief.destroy());
    await addUser(brief.kube, "ann", undefined, PASSWORD);
    const token = await new OAuthClient(brief).token("ann", PASSWORD);
    expect(token).toMatch(/^sha256~/);
    await waitFor("the token to expire", async () => !(await new OAuthClient(brief).accepts(token)));
  });

  test("one from a sign-in needs a front door, and a user keeps only the latest", async () => {
    const store = await memoryStore();
    const add = () => store.write((tx) => addSignInToken(tx, { user: "ann", client: "c" }, DAY));
    const [first, second] = [await add(), await add()];
    for (let made = 2; made <= SIGN_INS_PER_USER; made++) await add();
    const authenticate = tokenAuthenticator(store, { prefix: "site:" });
    expect([await authenticate(first), (await authenticate(second))?.name]).toEqual([undefined, "site:ann"]);
    expect(await tokenAuthenticator(store, undefined)(second)).toBeUndefined();
  });

  test("one that an earlier release stored gets the name that oc logout uses", async () => {
    const [store, token] = [await memoryStore(), "sha256~berth-old"];
    const metadata = { name: nameOf(token) };
    await store.write((tx) => tokenTable.put(tx, { metadata, spec: { user: "ann" } }));
    await tokenAuthenticator(store, undefined)(token);
    expect((await tokenTable.get(store.db, metadata))?.status?.oauthName).toBe(
      "sha256~YQR7PPeOkuyQwDClsUixoswIlyKYrOOWNU2nnq_wqNo",
    );
  });
});
