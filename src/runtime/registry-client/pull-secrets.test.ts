import { expect, test } from "vitest";
import { credentialsFor } from "./pull-secrets.ts";

const entry = (user: string) => ({ auth: btoa(`${user}:pass:word`) });
const secret = (key: string, text: string) => ({ data: { [key]: Buffer.from(text).toString("base64") } });
const secrets = [
  secret(".dockerconfigjson", "not JSON"),
  secret(".dockercfg", JSON.stringify({ "https://index.docker.io/v1/": { username: "hub", password: "pass:word" } })),
  secret(
    ".dockerconfigjson",
    `\uFEFF${JSON.stringify({
      auths: {
        "quay.test": entry("host"),
        "quay.test/team": entry("team"),
        "*.corp.test": entry("corp"),
        "quay.test:5000": entry("port"),
        "empty.test": {},
      },
    })}`,
  ),
];

test.each([
  ["docker.io", "library/nginx", ["hub"]],
  ["quay.test", "team/app", ["team", "host"]],
  ["quay.test", "teammate/app", ["host"]],
  ["quay.test:443", "app", ["host"]],
  ["quay.test:5000", "team/app", ["port"]],
  ["a.corp.test", "app", ["corp"]],
  ["a.b.corp.test", "app", []],
  ["quay.test.other.test", "app", []],
  ["empty.test", "app", []],
])("%s/%s gets the logins %j", (registry, repository, users) => {
  expect(credentialsFor(secrets, registry, repository)).toEqual(
    users.map((username) => ({ username, password: "pass:word" })),
  );
});
