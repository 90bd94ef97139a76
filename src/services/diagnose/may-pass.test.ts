import { expect, test } from "vitest";
import { diagnoseText } from "./index.ts";
import { mayPass } from "./may-pass.ts";

const failed = (origin, why) => {
  const image = `${new URL(origin).host}/shop/web:1.4`;
  const head = `Head "${origin}/v2/shop/web/manifests/1.4"`;
  return `failed to pull and unpack image "${image}": failed to resolve reference "${image}": failed to do request: ${head}: ${why}`;
};

// The first two are what containerd 1.6 says of a tag that an insecure registry, which speaks HTTPS, does not have.
test.each([
  ["http://192.0.2.7", "dial tcp 192.0.2.7:80: connect: connection refused"],
  ["http://192.0.2.7:5001", "EOF"],
  ["http://registry.example.com", "dial tcp 192.0.2.7:80: i/o timeout"],
  ["http://192.0.2.7:5001", "read tcp 10.0.0.9:5012->192.0.2.7:5001: read: connection reset by peer"],
  ["http://192.0.2.7:5001", 'net/http: HTTP/1.x transport connection broken: malformed HTTP response "\\x15\\x03"'],
])("%s failing with %s may hide a missing image, so it is not waited out", async (origin, why) => {
  expect(mayPass(failed(origin, why))).toBe(false);
  const [{ confidence, summary }] = await diagnoseText(failed(origin, why));
  expect([confidence, summary]).toEqual(["likely", expect.stringContaining("hides that it has no such image")]);
});

test.each([
  ["https://192.0.2.7:5003", "dial tcp 192.0.2.7:5003: connect: connection refused"],
  ["https://192.0.2.7", "dial tcp 192.0.2.7:443: connect: connection refused"],
  ["https://192.0.2.7", "EOF"],
  ["http://192.0.2.7:5000", "dial tcp 192.0.2.7:5000: connect: connection refused"],
  ["http://192.0.2.7:80", "dial tcp 192.0.2.7:80: connect: connection refused"],
])("%s failing with %s is an outage", (origin, why) => {
  expect(mayPass(failed(origin, why))).toBe(true);
});

test("a registry that speaks plain HTTP has answered, whatever the error of HTTPS says", () => {
  expect(mayPass(failed("https://192.0.2.7:5002", "http: server gave HTTP response to HTTPS client"))).toBe(false);
});
