import { expect, test } from "vitest";
import { authFile, loginsIn, withOwnHost } from "./registries.ts";
import { SITE } from "./testing/test-workspace.ts";

const secret = (key, config) => new Map([[key, Buffer.from(JSON.stringify(config))]]);

test("both kinds of Secret count, the first wins, and none speaks for Berth's own registry", () => {
  const first = secret(".dockercfg", { "https://index.docker.io/v1/": { username: "a", password: "b" } });
  const auths = {
    "docker.io": { auth: "later" },
    "quay.test/team": { auth: "q" },
    "alias.test/team": { auth: "other" },
  };
  const logins = [first, secret(".dockerconfigjson", { auths }), new Map()].map((one) => loginsIn("name", one));
  const own = { auth: btoa("builder:token") };
  expect(JSON.parse(authFile(SITE, "token", logins)).auths).toEqual({
    "docker.io": { auth: btoa("a:b") },
    "quay.test/team": { auth: "q" },
    "own.test:5000": own,
    "alias.test": own,
  });
});

test("a damaged Secret is named but not quoted", () => {
  const damaged = new Map([[".dockercfg", Buffer.from("password")]]);
  expect(() => loginsIn("robot", damaged)).toThrow(/^the Secret "robot" is not a Docker configuration$/);
});

test("a push to an alias goes to the registry's own name", () => {
  expect(withOwnHost("alias.test/team/app:v1", SITE)).toBe("own.test:5000/team/app:v1");
  expect(withOwnHost("alias.test.example/team/app", SITE)).toBe("alias.test.example/team/app");
});
