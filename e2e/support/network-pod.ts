import { readdirSync, readFileSync } from "node:fs";
import type { Container } from "kubernetes-types/core/v1.js";
import { Pods } from "#core/kinds/kubernetes";
import { outputOf, runProgram } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { programPath } from "./programs.ts";
import type { WebProject } from "./web-project.ts";

/** A pod that serves the ports 8080, named `web`, and 9090. Programs of the host can be run in its network. */
export class NetworkPod {
  readonly project: WebProject;
  readonly name: string;
  pid = 0;
  address = "";

  private constructor(project: WebProject, name: string) {
    this.project = project;
    this.name = name;
  }

  /** Its label `app` has its name. `first` is a command that it runs before it serves. */
  static async create(project: WebProject, name: string, nodeName: string, first = ":", more: Partial<Container> = {}) {
    const container = {
      name: "web",
      image: project.image,
      args: ["sh", "-c", `${first}; httpd -p 9090 -h /www; exec httpd -f -p 8080 -h /www -r ${project.name}/${name}`],
      ports: [{ name: "web", containerPort: 8080 }],
      ...more,
    };
    await project.kube.create(Pods, {
      metadata: { namespace: project.name, name, labels: { app: name } },
      spec: { nodeName, terminationGracePeriodSeconds: 0, containers: [container] },
    });
    return new NetworkPod(project, name);
  }

  static async start(...args: Parameters<typeof NetworkPod.create>): Promise<NetworkPod> {
    return (await NetworkPod.create(...args)).started();
  }

  /** Waits for its next process, without asking Kubernetes. */
  async started(): Promise<this> {
    const find = () => this.processes().find((pid) => pid !== this.pid);
    this.pid = await waitFor(`${this.name} to serve`, find, { timeoutMs: 150_000, intervalMs: 250 });
    const addresses = await this.run(await programPath("busybox"), "ip", "-4", "address", "show", "eth0");
    this.address = /inet ([\d.]+)/.exec(addresses)?.[1] ?? "";
    return this;
  }

  processes(): number[] {
    const command = `httpd -f -p 8080 -h /www -r ${this.project.name}/${this.name} `.replaceAll(" ", "\0");
    const isServer = (pid: number) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, "utf8") === command;
      } catch {
        return false;
      }
    };
    return readdirSync("/proc").map(Number).filter(Number.isInteger).filter(isServer);
  }

  /** The arguments with which nsenter runs a command in its network. */
  enter(...command: string[]): string[] {
    return ["--target", String(this.pid), "--net", ...command];
  }

  run(...command: string[]): Promise<string> {
    return outputOf("nsenter", this.enter(...command));
  }

  async reaches(address: string, port = 8080): Promise<boolean> {
    const command = [await programPath("busybox"), "nc", "-w", "1", address, String(port), "-e", "true"];
    return (await runProgram("nsenter", this.enter(...command))).code === 0;
  }

  /** The names of the targets, each an address and a port, to which it can connect. */
  async reachable(targets: Record<string, [string, number?]>): Promise<string[]> {
    const tries = Object.entries(targets).map(async ([name, target]) =>
      (await this.reaches(...target)) ? [name] : [],
    );
    return (await Promise.all(tries)).flat();
  }

  async sendDatagram(from: { address: string; port: number }, to: { address: string; port: number }): Promise<void> {
    const send = `const socket = dgram.createSocket("udp4").bind(${JSON.stringify(from)}, () =>
      socket.send("x", ${to.port}, "${to.address}", () => socket.close()))`;
    await this.run(process.execPath, "-e", send);
  }

  /** How many datagrams have arrived at its ports, of which none is open. */
  get datagrams(): number {
    return Number(/^Udp: \d+ (\d+)/m.exec(readFileSync(`/proc/${this.pid}/net/snmp`, "utf8"))?.[1]);
  }
}
