import { MediaType } from "#core/images/manifest";
import { outputOf } from "#core/support/subprocess";
import { newImage, randomLayer, type WireClient } from "#services/registry/testing/wire-client";
import { programPath } from "../../e2e/support/programs.ts";
import { median, secondsTaken } from "./measure.ts";

export interface MeasuredRegistry {
  connection: { url: string; ca: string; token?: string };
  client: WireClient;
}

export const HEADINGS = ["WORK", "BERTH", "DISTRIBUTION", "RATIO", "TARGET", ""];

/** Compares the median rate of each. They take turns, so that a change in the machine's load falls on both. */
export function rateComparison(registries: [berth: MeasuredRegistry, peer: MeasuredRegistry], rounds: number) {
  return async (
    label: string,
    target: number | undefined,
    rate: (who: MeasuredRegistry, round: number) => Promise<number>,
  ) => {
    const rates: number[][] = registries.map(() => []);
    for (let round = 0; round < rounds; round++) {
      for (const [index, contender] of registries.entries()) rates[index]?.push(await rate(contender, round));
    }
    const [own = 0, other = 0] = rates.map(median);
    if (!(own > 0 && other > 0)) throw new Error(`${label}: nothing was answered in time; is the machine overloaded?`);
    const ratio = own / other;
    const cells = [label, own.toFixed(0), other.toFixed(0), `${ratio.toFixed(2)}×`];
    return target ? row([...cells, `${target}× or more`], ratio >= target) : [...cells, "-", ""];
  };
}

export function row(cells: string[], isMet: boolean): string[] {
  if (!isMet) process.exitCode = 1;
  return [...cells, isMet ? "met" : "MISSED"];
}

export function credentials({ connection: { token } }: MeasuredRegistry): string[] {
  return token ? ["-H", `Authorization: Bearer ${token}`] : [];
}

/** A `script` of wrk's can choose other paths. */
export async function requestRate(
  who: MeasuredRegistry,
  path: string,
  connections: number,
  script?: string,
): Promise<number> {
  const headers = [...credentials(who), "-H", `Accept: ${MediaType.ociManifest}`];
  const url = `${who.connection.url}/v2/${path}`;
  const output = await outputOf(await programPath("wrk"), [
    "-t1",
    `-c${connections}`,
    "-d2s",
    ...(script ? ["-s", script] : []),
    ...headers,
    url,
  ]);
  if (output.includes("Non-2xx")) throw new Error(`${url} answered with errors:\n${output}`);
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(output)?.[1]);
}

/** Pushes 200 small images, 8 at a time. */
export async function smallPushRate({ client }: MeasuredRegistry, round: number | string): Promise<number> {
  const queue = Array.from({ length: 200 }, () => newImage([randomLayer(16 * 1024)])).entries();
  const work = async () => {
    for (const [index, image] of queue) await client.push(`bench/small-${index % 10}`, image, `v${round}.${index}`);
  };
  return 200 / (await secondsTaken(() => Promise.all(Array.from({ length: 8 }, work))));
}
