import { readApiServerEvent, spoolPath } from "#runtime/audit/api-server-events";
import { type Share, shareOf } from "#runtime/audit/policy";
import { LogFile } from "./log-file.ts";

const MAX_WAITING = 5000;
const RETRY_MS = 2000;

/** Takes the lines that kube-apiserver prints, and keeps its audit events, redacted, until Berth reads them. */
export function auditSpool(logsFolder: string, fileBytes?: number): (line: string) => void {
  const writerFor = (share: Share) => patientWriter(new LogFile(spoolPath(logsFolder, share), fileBytes));
  const writers = { people: writerFor("people"), others: writerFor("others") };
  return (line) => {
    const event = readApiServerEvent(line);
    if (event) writers[shareOf(event.user.username)](JSON.stringify(event));
  };
}

/** Appends lines. While the disk is full they wait in memory. */
function patientWriter(file: LogFile): (line: string) => void {
  const waiting: string[] = [];
  // A write that fails may leave part of a line, which the next one must not continue.
  let separator = "\n";
  function writeAll(): void {
    while (waiting.length > 0 && file.write(`${separator}${waiting[0]}\n`)) {
      waiting.shift();
      separator = "";
    }
    if (waiting.length === 0) return;
    separator = "\n";
    setTimeout(writeAll, RETRY_MS).unref();
  }
  return (line) => {
    if (waiting.length < MAX_WAITING && waiting.push(line) === 1) writeAll();
  };
}
