import { expect, test } from "vitest";
import { portOf, reachableAt } from "./access.ts";

test("the port of the last run is found, also where its URL leaves it out", () => {
  const urls = ["http://127.0.0.1:80", "https://127.0.0.1:443", "https://[::1]:8443"];
  expect(urls.map((url) => portOf({ url }))).toEqual([80, 443, 8443]);
});

test("a server that listens everywhere is reached on loopback, and an IPv6 address gets brackets", () => {
  const reached = ["0.0.0.0", "::", "::1"].map((address) => reachableAt({ address, port: 1 }));
  expect(reached).toEqual(["127.0.0.1:1", "127.0.0.1:1", "[::1]:1"]);
});
