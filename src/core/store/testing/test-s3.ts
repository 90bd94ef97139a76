import { type ChildProcess, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { paginateListObjectsV2, S3 } from "@aws-sdk/client-s3";
import { waitFor } from "#core/support/wait";
import { ensurePrograms } from "#operations/cluster/programs/ensure";
import type { ProgramSpec } from "#operations/cluster/programs/spec";
import { lacks } from "#operations/cluster/programs/testing/lacks";
import { freePort } from "#operations/cluster/testing/free-port";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import type { S3Settings } from "../s3/settings.ts";

/** Later releases take no writes for their first 15 seconds. */
const WEED: ProgramSpec = {
  name: "weed",
  channel: "conda",
  package: "seaweedfs=4.09",
};
const PORTS = ["master", "volume", "filer", "s3"].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
const FLAGS = [
  ...["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false"],
  ...["-dir=.", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0"],
  ...["-s3", "-s3.config=users.json", "-s3.port.iceberg=0", "-s3.cert.file=s3.crt", "-s3.key.file=s3.key"],
  ...["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"],
];
const BUCKET = "berth";

export const NO_S3 = await lacks(WEED);

/** A real SeaweedFS of a test's own, on loopback, with one bucket that only its credentials open. */
export class TestS3 {
  readonly credentials = { accessKeyId: "tester", secretAccessKey: `secret-${randomBytes(12).toString("hex")}` };
  readonly port: number;
  /** The settings that reach it through TLS. */
  readonly secure: Pick<S3Settings, "endpoint" | "ca">;
  readonly client: S3;
  readonly #folder: string;
  #child: ChildProcess | undefined;

  private constructor(folder: string, ports: Record<string, number>) {
    this.#folder = folder;
    this.port = Number(ports["s3.port"]);
    this.secure = { endpoint: `https://127.0.0.1:${ports["s3.port.https"]}`, ca: join(folder, "ca.crt") };
    const { endpoint, region } = this.settings();
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
    this.client = new S3({ endpoint, region, credentials: { ...this.credentials }, forcePathStyle: true });
  }

  static async start(): Promise<TestS3> {
    const { weed } = await ensurePrograms({ weed: WEED }, console.error);
    const ports: Record<string, number> = {};
    for (const flag of [...PORTS, "s3.port.https"]) ports[flag] = await freePort();
    const folder = await mkdtemp(join(tmpdir(), "berth-s3-"));
    const server = new TestS3(folder, ports);
    const flags = Object.entries(ports).map(([flag, port]) => `-${flag}=${port}`);
    await server.#run([weed.path, "-logtostderr", "server", ...FLAGS, ...flags]).catch(async (error: unknown) => {
      await server.destroy();
      throw error;
    });
    return server;
  }

  /** What goes under `blobs.s3` in a configuration, each time with a new prefix. */
  settings(changes: Partial<S3Settings> = {}): S3Settings {
    return {
      bucket: BUCKET,
      endpoint: `http://127.0.0.1:${this.port}`,
      region: "us-east-1",
      prefix: `tests/${randomBytes(6).toString("hex")}`,
      pathStyle: true,
      credentials: this.credentials,
      redirect: false,
      timeout: "30s",
      ...changes,
    };
  }

  /** The whole keys of the objects that hold blobs or uploads under a prefix. */
  async objects({ prefix }: S3Settings): Promise<string[]> {
    const keys = [];
    for await (const page of paginateListObjectsV2(
      { client: this.client },
      { Bucket: BUCKET, Prefix: `${prefix}/blobs/` },
    ))
      keys.push(...(page.Contents ?? []).map(({ Key = "" }) => Key));
    return keys;
  }

  async multiparts({ prefix }: S3Settings): Promise<string[]> {
    const { Uploads = [] } = await this.client.listMultipartUploads({ Bucket: BUCKET, Prefix: `${prefix}/` });
    return Uploads.map(({ Key = "" }) => Key);
  }

  /** It takes connections and answers nothing, until it is resumed. */
  pause(): void {
    this.#child?.kill("SIGSTOP");
  }

  resume(): void {
    this.#child?.kill("SIGCONT");
  }

  async destroy(): Promise<void> {
    this.client.destroy();
    if (this.#child?.kill("SIGKILL")) await once(this.#child, "exit");
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #run(command: string[]): Promise<void> {
    const cwd = this.#folder;
    const { accessKeyId: accessKey, secretAccessKey: secretKey } = this.credentials;
    const user = { name: "tester", credentials: [{ accessKey, secretKey }], actions: ["Admin"] };
    await writeFile(join(cwd, "users.json"), JSON.stringify({ identities: [user] }));
    const authority = await ensureAuthority(join(cwd, "ca"), "Test S3");
    await ensureCertificate(join(cwd, "s3"), authority, { commonName: "s3", hosts: ["127.0.0.1"], usages: ["server"] });

    // It ends with the test that started it, and reads no settings of the machine's.
    const env = { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd };
    const child = spawn("setpriv", ["--pdeathsig=KILL", ...command], { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
    this.#child = child;
    let log = "";
    child.stderr.on("data", (text) => {
      log = `${log}${text}`.slice(-2000);
    });
    const failed = new AbortController();
    child.on("close", () => failed.abort(new Error(`SeaweedFS did not start:\n${log}`)));
    const { signal } = failed;
    await waitFor("SeaweedFS to start", () => this.client.createBucket({ Bucket: BUCKET }), { signal });
    // The first object makes it set up its volumes.
    await waitFor("SeaweedFS to store", () => this.client.putObject({ Bucket: BUCKET, Key: "up", Body: "up" }), {
      signal,
    });
  }
}
