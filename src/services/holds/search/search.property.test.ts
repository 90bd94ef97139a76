import { deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { digestOf } from "#core/images/digest";
import { formatPulled } from "#core/images/registry-names";
import { ConfigMaps, Deployments, Secrets } from "#core/kinds/kubernetes";
import { resourceType } from "#core/kinds/objects";
import { STORED_TYPES } from "../sources/stored-objects.ts";
import { NAMES } from "../testing/bare-context.ts";
import { holdsIn } from "../testing/searched-registry.ts";

const Widgets = resourceType("example.com/v1", "Widget", "widgets", "namespaced");
const base64 = (content) => Buffer.from(content).toString("base64");

const component = fc.stringMatching(/^[a-z][a-z0-9]{1,8}([._-][a-z0-9]{1,6})?$/);
const version = fc.oneof(
  fc.stringMatching(/^\w([\w.-]{0,12}\w)?$/).map((tag) => ({ tag })),
  fc.nat(9999).map((number) => ({ tag: String(number) })),
  fc.string().map((content) => ({ digest: digestOf(content) })),
);
const image = fc
  .tuple(component, component, version)
  .map(([project, stream, version]) => ({ project, stream, ...version }));

/** The strings in which a reference is written. */
const SPLITS = [
  (host, { project, stream }, suffix) => [`${host}/${project}/${stream}${suffix}`],
  (host, { project, stream }, suffix) => [`oci://${host}/${project}/${stream}`, suffix.slice(1)],
  (host, { project, stream }, suffix) => [host, `${project}/${stream}${suffix}`],
  (host, { project, stream }, suffix) => [host, `${project}/${stream}`, suffix.slice(1)],
  (host, { project, stream }, suffix) => [`${host}/${project}`, `${stream}${suffix}`],
  (host, { project, stream }, suffix) => [`${host}/${project}`, stream, suffix.slice(1)],
  (host, { project, stream }, suffix) => [host, project, stream, suffix.replace(/^(@sha256)?:/, "")],
];

/** Ways to write named values as one text. */
const LAYOUTS = [
  (entries) => stringify({ settings: Object.fromEntries(entries) }),
  (entries) =>
    stringify(
      entries.map(([name, value]) => ({ name, value })),
      { collectionStyle: "flow" },
    ),
  (entries) => JSON.stringify(Object.fromEntries(entries)),
  (entries) => JSON.stringify(entries, null, 2).replaceAll("/", "\\/"),
  (entries) => entries.map(([key, value]) => `export ${key}='${value}'`).join("\r\n"),
  (entries) => entries.map(([key, value]) => `${key}=\${${key}:-${value}}`).join("; "),
  (entries) => entries.map(([key, value]) => `--${key}=${value}`).join(" \\\n  "),
  (entries) => entries.map(([key, value]) => `${key}=${value.replaceAll(":", "\\:")}`).join("\n"),
  (entries) => entries.map(([key, value]) => `<${key}>${value.replaceAll("/", "&#x2F;")}</${key}>`).join(""),
  (entries) => entries.map(([key, value]) => `${key}\t${value}`).join(","),
  (entries) => `https://ci.example.com/run?${new URLSearchParams(entries)}`,
];

const ENCODINGS = [
  (text) => JSON.stringify({ text }),
  (text) => stringify({ text }),
  (text) => `data:text/plain;base64,${base64(text)}`,
  (text) => Buffer.from(text).toString("base64url"),
  (text) => `base64 -d <<END\n${base64(text).replace(/.{76}(?=.)/g, "$&\n")}\n\nEND`,
  (text) => base64(gzipSync(text)),
  (text) => base64(deflateSync(text)),
  (text) => base64(Buffer.from(`\ufeff${text}`, "utf16le")),
  (text) => base64(Buffer.from(`\ufeff${text}`, "utf16le").swap16()),
  (text) => `value=${encodeURIComponent(text)}`,
];

/** Where an object keeps named texts. */
const HOMES = [
  (values) => [ConfigMaps, { data: values }],
  (values) => [Secrets, { data: Object.fromEntries(Object.entries(values).map(([key, text]) => [key, base64(text)])) }],
  (values) => [Widgets, { spec: { steps: Object.values(values).map((run) => ({ with: { run } })) } }],
  (values) => [Widgets, { status: values }],
  (annotations) => [Deployments, { spec: { template: { metadata: { annotations } } } }],
  ...STORED_TYPES.map((type) => (values) => [
    type,
    { spec: { env: Object.entries(values).map(([name, value]) => ({ name, value })) } },
  ]),
];

const writing = fc.record({
  host: fc.constantFrom(...NAMES.all),
  split: fc.constantFrom(...SPLITS),
  keys: fc.uniqueArray(fc.stringMatching(/^[A-Z]{2}[a-z]{1,6}$/), { minLength: 4, maxLength: 4 }),
  order: fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }),
  layout: fc.option(fc.constantFrom(...LAYOUTS)),
  encodings: fc.array(fc.constantFrom(...ENCODINGS), { maxLength: 3 }),
  home: fc.constantFrom(...HOMES),
});

function write(wanted, { host, split, keys, order, layout, encodings, home }) {
  const parts = split(host, wanted, wanted.digest ? `@${wanted.digest}` : `:${wanted.tag}`);
  const entries = order.flatMap((index) => (parts[index] ? [[keys[index], parts[index]]] : []));
  const text = layout && encodings.reduce((inner, encode) => encode(inner), layout(entries));
  const [type, object] = home(text ? { file: text } : Object.fromEntries(entries));
  return [type, { ...object, metadata: { namespace: "elsewhere", name: "subject" } }];
}

test("a reference is held in any layout and encoding, whole and in parts, and an image that is not named is not", async () => {
  const property = fc.asyncProperty(image, writing, async (wanted, how) => {
    const { project, stream } = wanted;
    const unnamed = [
      { project, stream, tag: "never.named.anywhere" },
      { project, stream, digest: digestOf("never named anywhere") },
      { project, stream: "never.named.anywhere", tag: wanted.tag ?? "latest" },
    ];
    const held = (await holdsIn([wanted, ...unnamed], ...write(wanted, how))).map((one) => one.replace("?", ""));
    expect(held).toContain(formatPulled(wanted));
    expect(held.filter((one) => unnamed.map(formatPulled).includes(one))).toEqual([]);
  });
  await fc.assert(property, { seed: 17, numRuns: 1000 });
});
