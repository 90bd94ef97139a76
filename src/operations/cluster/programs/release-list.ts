import { machine } from "node:os";
import { ARCHITECTURE } from "#operations/platform/image";
import type { ProgramSource } from "./spec.ts";

export const KUBERNETES = "1.34.3";
const ETCD = "3.5.21";
const COREDNS = "1.12.4";
const OC = "4.20.2";
const NODE = "22.20.0";

const ETCD_NAME = `etcd-v${ETCD}-linux-${ARCHITECTURE}`;
const COREDNS_FILE = `coredns_${COREDNS}_linux_${ARCHITECTURE}.tgz`;
const NODE_NAME = `node-v${NODE}-linux-${process.arch}`;

function release(file: string, checksums: string, unpackedIn = "."): ProgramSource {
  return { channel: "release", package: file, checksums, unpackedIn };
}

export function kubernetesRelease(name: string): ProgramSource {
  return release(`dl.k8s.io/release/v${KUBERNETES}/bin/linux/${ARCHITECTURE}/${name}`, `${name}.sha256`);
}

export const ETCD_RELEASE = release(
  `github.com/etcd-io/etcd/releases/download/v${ETCD}/${ETCD_NAME}.tar.gz`,
  "SHA256SUMS",
  ETCD_NAME,
);

export const COREDNS_RELEASE = release(
  `github.com/coredns/coredns/releases/download/v${COREDNS}/${COREDNS_FILE}`,
  `${COREDNS_FILE}.sha256`,
);

export const OC_RELEASE = release(
  `mirror.openshift.com/pub/openshift-v4/${machine()}/clients/ocp/${OC}/openshift-client-linux-${OC}.tar.gz`,
  "sha256sum.txt",
);

export const NODE_RELEASE = release(
  `nodejs.org/dist/v${NODE}/${NODE_NAME}.tar.gz`,
  "SHASUMS256.txt",
  `${NODE_NAME}/bin`,
);
