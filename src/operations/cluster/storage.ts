import { loadConfig } from "#runtime/config/config";
import type { DataDirectory } from "#runtime/config/data-directory";
import { recallStorage, type StorageConfig } from "#runtime/config/storage";
import { HOST_NAME } from "./addresses.ts";

/** The storage that a configuration file names, or else the one that the data directory last had. */
export async function findStorage(data: DataDirectory, configFile?: string): Promise<StorageConfig> {
  return configFile === undefined ? recallStorage(data) : loadConfig(configFile);
}

/** The storage as the host reaches it: `HOST_NAME`, which only the cluster resolves, becomes loopback. */
export function seenFromHost({ store, blobs: { s3 } }: StorageConfig): StorageConfig {
  const fromHost = (address: string | undefined) => {
    const url = address === undefined ? undefined : new URL(address);
    return url?.hostname === HOST_NAME ? Object.assign(url, { hostname: "127.0.0.1" }).href : address;
  };
  return { store: { url: fromHost(store.url) }, blobs: { s3: s3 && { ...s3, endpoint: fromHost(s3.endpoint) } } };
}
