import { join } from "node:path";
import { TestPostgres } from "#core/store/testing/test-postgres";
import { TestS3 } from "#core/store/testing/test-s3";
import { waitFor } from "#core/support/wait";
import { BERTH_PORT, GATEWAY, HOST_NAME } from "#operations/cluster/addresses";
import { compiled } from "#operations/cluster/commands";
import { SERVER_CONFIG } from "#operations/cluster/control-plane";
import { Descriptor } from "#operations/cluster/launch";
import { withClusterNames } from "#operations/cluster/network";
import { supervisorOf } from "#operations/cluster/run-record";
import { openListener } from "#operations/cluster/supervisor/sockets";
import { DataDirectory } from "#runtime/config/data-directory";
import { WireClient } from "#services/registry/testing/wire-client";
import { ServerProcess } from "../server-process.ts";
import { Site, uniqueName } from "../site.ts";
import { Balancer } from "./balancer.ts";

export interface Replica {
  process: ServerProcess;
  port: number;
  /** The administrator's, straight to this replica. */
  client: WireClient;
}

/**
 * A local cluster whose server is replaced by replicas on PostgreSQL and S3. They run in the cluster's network, and a
 * load balancer stands where the server did, so the API server, the node and `oc` all reach them through it.
 */
export class ReplicatedServer {
  readonly site: Site;
  readonly postgres: TestPostgres;
  readonly s3: TestS3;
  /** Those that the load balancer uses. */
  readonly serving = new Set<Replica>();
  /** All that were ever started. */
  readonly replicas: Replica[] = [];
  readonly #balancer = new Balancer();

  private constructor(site: Site, postgres: TestPostgres, s3: TestS3) {
    this.site = site;
    this.postgres = postgres;
    this.s3 = s3;
  }

  static async create(): Promise<ReplicatedServer> {
    return new ReplicatedServer(...(await Promise.all([Site.create(), TestPostgres.start(), TestS3.start()])));
  }

  async start(replicas: number): Promise<void> {
    const { site, postgres, s3 } = this;
    const config = {
      store: { url: postgres.url.replace("127.0.0.1", HOST_NAME) },
      blobs: { s3: s3.settings({ endpoint: `http://${HOST_NAME}:${s3.port}`, timeout: "2s" }) },
    };
    const hostPorts = [postgres.port, s3.port].flatMap((port) => ["--host-port", String(port)]);
    await site.berth("up", "--isolated", ...hostPorts, "--config", await site.file("c.yaml", JSON.stringify(config)));
    await Promise.all(Array.from({ length: replicas }, () => this.add()));

    const port = String(await this.#balancer.listen());
    const relay = [process.execPath, compiled("operations/cluster/supervisor/host-ports.js"), port, port];
    const supervisor = supervisorOf(site.data);
    await supervisor.stop(["berth"]);
    await supervisor.start({
      name: "berth",
      command: ["nsenter", "--net=/proc/self/fd/5", ...relay],
      descriptors: [{ host: GATEWAY, port: BERTH_PORT }, Descriptor.berth, Descriptor.hostNetwork],
    });
  }

  /** Starts a replica with an empty data directory. */
  async add(): Promise<Replica> {
    const { site } = this;
    const inCluster = (...path: string[]) => site.data.path("cluster", ...path);
    const flags = [
      ...["--kubeconfig", inCluster("pki", "berth.kubeconfig"), "--config", inCluster(SERVER_CONFIG)],
      ...["--local-cluster", "--bind", GATEWAY, "--listen-fd", "3"],
    ];
    const through = [
      ...["nsenter", "--target", String(await site.pidOf("etcd")), "--net", "env", `--chdir=${inCluster()}`],
      ...withClusterNames(["setpriv", "--pdeathsig=KILL"]),
    ];
    const data = new DataDirectory(join(site.scratch, uniqueName("replica")));
    const socket = await openListener({ host: "127.0.0.1", port: 0 });
    const process = await ServerProcess.start(data, flags, through, socket);
    const client = new WireClient({ ...process.connection, token: (await site.access()).token });
    const replica = { process, port: socket.port, client };
    this.replicas.push(replica);
    this.#join(replica);
    return replica;
  }

  async kill(replica: Replica): Promise<void> {
    await replica.process.stop("SIGKILL");
    this.#leave(replica);
  }

  /** It stands still, with its connections to PostgreSQL open, until `meanwhile` is done. */
  async freeze(replica: Replica, meanwhile: () => Promise<unknown>): Promise<void> {
    process.kill(replica.process.pid, "SIGSTOP");
    this.#leave(replica);
    await meanwhile().finally(() => process.kill(replica.process.pid, "SIGCONT"));
    this.#join(replica);
  }

  /** Waits until exactly one of those that serve says that it leads. */
  leader(): Promise<Replica> {
    return waitFor("one leader", async () => {
      const leaders = [];
      for (const replica of this.serving) {
        const { body } = await replica.client.expect(200, "GET", "/metrics");
        if (body.includes("\nberth_leader 1\n")) leaders.push(replica);
      }
      return leaders.length === 1 && leaders[0];
    });
  }

  async destroy(): Promise<void> {
    await Promise.all(this.replicas.flatMap(({ process, client }) => [process.stop("SIGKILL"), client.close()]));
    this.#balancer.close();
    await Promise.all([this.site.destroy(), this.postgres.destroy(), this.s3.destroy()]);
  }

  #join(replica: Replica): void {
    this.serving.add(replica);
    this.#balancer.add(replica.port);
  }

  #leave(replica: Replica): void {
    this.serving.delete(replica);
    this.#balancer.remove(replica.port);
  }
}
