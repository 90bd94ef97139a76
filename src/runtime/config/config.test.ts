import { expect, test } from "vitest";
import { UsageError } from "#core/support/errors";
import { decodeText } from "#core/support/files";
import { parseConfig } from "./config.ts";

const parse = (text) => parseConfig(text, "/etc/berth/config.yaml");
const CLEAN = 'registry:\n  aliases: ["a.example.test:5000"]\nretention:\n  trash: 1h\n';

test.each([
  ["a byte order mark", Buffer.from(`\uFEFF${CLEAN}`)],
  ["CRLF", Buffer.from(CLEAN.replaceAll("\n", "\r\n"))],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le").swap16()],
  ["several documents", Buffer.from(`---\n${CLEAN.replace("retention", "---\nretention")}---\n`)],
  ["a key whose lines are commented out", Buffer.from(`${CLEAN}images:\n  # sandbox: pause\n`)],
])("a file with %s reads like a clean one", (_, bytes) => {
  expect(parse(decodeText(bytes))).toEqual(parse(CLEAN));
});

test.each([
  ["imagse: {}", 'unknown key "imagse". Did you mean "images"?'],
  ["images: {sandbx: a}", 'images: unknown key "sandbx". Did you mean "sandbox"?'],
  ["images: {sandbox: A B}", 'images.sandbox: "A B" is not an image reference'],
  ["retention: {trash: 14 days}", 'retention.trash: "14 days" is not a duration'],
  ['registries: {"https://a.example.test": {}}', "with no scheme or path"],
  ["images: {}\n---\nimages: {}", '"images" is set in two documents'],
  ["images:\n\u00a0\u00a0sandbox: pause", ":2: it has a non-breaking space"],
  ["images:\n  sandbox:\u00a0pause", ":2: it has a non-breaking space"],
  ["router:\n  domain: *.apps.example.test", ":2: a value that starts with * needs quotes"],
  ["```yaml\nimages: {}\n```", "remove the Markdown fence"],
  ['retention: {keepTagRevisions: "3"}', "expected a number, with no quotes"],
  [
    "registries: {a.test: {credentials: {username: a, password: 0123}}}",
    "password: expected text; put the value in quotes",
  ],
  ["registries: {a.test: {credentials: {password: b}}}", "username: it is required"],
  ["blobs: {s3: {prefix: a}}", "blobs.s3.bucket: it is required"],
  ["blobs: {s3: {bucket: a, endpoint: s3.example.test}}", "expected a URL"],
  ['blobs: {s3: {bucket: a, endpoint: "https://me:secret@s3.example.test"}}', "credentials belong under credentials"],
  ["blobs: {s3: {bucket: a, prefix: b/../c}}", "joined by slashes"],
  ["- a", "expected keys and values"],
  ["retention: &own {overrides: {shop: *own}}", "an alias names what it is inside of"],
  ["retention: {trash: &long 30d, overrides: {shop: {<<: *long}}}", "merges what is no mapping"],
])("%j is refused with its cause", (text, cause) => {
  expect(() => parse(text)).toThrow(UsageError);
  expect(() => parse(text)).toThrow(cause);
});

test("a syntax error gives its line, and does not quote it", () => {
  const text = 'registries:\n  a.example.test:\n    credentials: {password: "hunter2" username}\n';
  expect(() => parse(text)).toThrow(/config\.yaml:3: (?!.*hunter2)/s);
});

test("paths are relative to the file, and a resolved configuration reads back the same", () => {
  const config = parse("registries: {a.example.test: {ca: ca.crt}}\nmounts: [{host: ../data}]");
  expect([config.registries["a.example.test"].ca, config.mounts[0].host]).toEqual(["/etc/berth/ca.crt", "/etc/data"]);
  expect(parseConfig(JSON.stringify(config), "/elsewhere/config.json")).toEqual(config);
});
