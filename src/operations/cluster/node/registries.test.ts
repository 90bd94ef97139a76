import { expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { REGISTRY_FOLDER, registryFiles } from "./registries.ts";

const files = registryFiles("berth's CA", ["127.0.0.1:8443", "images.example.test"], {
  "plain.test:5001": { insecure: true },
  "docker.io": { ca: "the site's CA" },
  "images.example.test": { insecure: true },
});
const file = (registry: string, name = "hosts.toml") => files[`${REGISTRY_FOLDER}/${registry}/${name}`];

test.each([INTERNAL_REGISTRY, "docker-registry.default.svc:5000", "localhost:8443", "images.example.test"])(
  "%s leads to Berth's registry, over verified TLS",
  (name) => {
    expect(file(name)).toBe('server = "https://10.77.0.1:5000"\nca = "ca.crt"\n[host]\n');
    expect(file(name, "ca.crt")).toBe("berth's CA");
  },
);

test("an insecure registry is tried with TLS, then without", () => {
  expect(file("plain.test:5001")).toBe(
    'server = "http://plain.test:5001"\n[host."https://plain.test:5001"]\nskip_verify = true\n',
  );
});

test("Docker Hub keeps its real host when it is given a certificate", () => {
  expect(file("docker.io")).toContain('server = "https://registry-1.docker.io"');
  expect(file("docker.io", "ca.crt")).toBe("the site's CA");
});
