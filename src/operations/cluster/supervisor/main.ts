// The supervisor: the only child of the cluster's init, so that when it ends, the kernel ends everything else.
// It imports no package, since it stays in memory as long as the cluster does.
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { messageOf } from "#core/support/errors";
import { shortSocketPath } from "#core/support/sockets";
import { auditSpool } from "./audit-spool.ts";
import { LogFile } from "./log-file.ts";
import { SupervisedProcess } from "./part.ts";
import type { SupervisorOptions, SupervisorRequest, SupervisorResponse } from "./protocol.ts";
import { relay } from "./sockets.ts";

const options: SupervisorOptions = JSON.parse(process.argv[2] ?? "");
const parts = new Map<string, SupervisedProcess>();
const spool = auditSpool(options.logs);

async function stop(names: readonly string[]): Promise<void> {
  for (const [name, part] of [...parts].reverse()) {
    if (!names.includes(name)) continue;
    await part.stop();
    parts.delete(name);
  }
}

async function shutDown(): Promise<never> {
  await stop([...parts.keys()]);
  process.exit(0);
}

async function execute(command: SupervisorRequest): Promise<SupervisorResponse> {
  if (command.verb === "start") {
    for (const spec of command.parts) {
      if (parts.has(spec.name)) continue;
      const log = new LogFile(join(options.logs, `${spec.name}.log`));
      parts.set(spec.name, new SupervisedProcess(spec, log, spec.printsAuditEvents ? spool : undefined));
    }
  }
  if (command.verb === "stop") await stop(command.names);
  if (command.verb === "shutdown") setImmediate(shutDown);
  return { parts: [...parts.values()].map((part) => part.state) };
}

for (const { descriptor, to } of options.relays) relay(descriptor, to);
process.on("SIGTERM", shutDown);

rmSync(options.socket, { force: true });
createServer((connection) => {
  const hangUp = () => connection.destroy();
  createInterface({ input: connection.on("error", hangUp) })
    .on("error", hangUp)
    .once("line", async (line) => {
      try {
        connection.end(JSON.stringify(await execute(JSON.parse(line))));
      } catch (error) {
        connection.end(JSON.stringify({ error: messageOf(error) }));
      }
    });
}).listen(shortSocketPath(options.socket).path);
