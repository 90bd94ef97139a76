import { keyOf } from "#core/kinds/objects";
import { chunks } from "#core/support/collections";
import { waitFor } from "#core/support/wait";
import { Routes } from "#features/routes/route";
import { median, secondsTaken } from "../support/measure.ts";
import { awaitRoute, type Bench, createRoute, type Result } from "./setup.ts";

const FEW = 10;
const TRIALS = 11;
const TARGET = 3;

/** The first takes a spare backend. No spare has the second's cookie, so HAProxy has to be reloaded for it. */
const KINDS = {
  "a new Route": () => undefined,
  "one that needs a reload": (name: string) => ({ "router.openshift.io/cookie_name": name }),
};

/** From the request that creates a Route to its first answer, among few Routes and among many. */
export async function measureScale(bench: Bench, many: number): Promise<Result[]> {
  const { kube, namespace } = bench;
  const present = async () => (await kube.list(Routes, { namespace })).items;

  async function fillTo(count: number): Promise<void> {
    const missing = [...Array(count).keys()].slice((await present()).length);
    for (const some of chunks(missing, 10))
      await Promise.all(some.map((number) => createRoute(bench, `filler-${number}`)));
    const allAdmitted = async () => (await present()).every(({ status }) => status?.ingress);
    await waitFor("every Route to be admitted", allAdmitted, { intervalMs: 500, timeoutMs: 300_000 });
  }

  async function millisecondsAmong(count: number): Promise<number[]> {
    await fillTo(count);
    const medians: number[] = [];
    for (const annotationsOf of Object.values(KINDS)) {
      const times: number[] = [];
      for (let trial = 0; trial < TRIALS; trial++) {
        const name = `new-${count}-${medians.length}-${trial}`;
        const route = {
          metadata: { namespace, name, annotations: annotationsOf(name) },
          spec: { to: { name: "web" } },
        };
        times.push(await secondsTaken(async () => awaitRoute(bench, await kube.create(Routes, route))));
        await kube.delete(Routes, keyOf(route));
      }
      medians.push(median(times) * 1000);
    }
    return medians;
  }

  const [amongFew, amongMany] = [await millisecondsAmong(FEW), await millisecondsAmong(many)];
  return Object.keys(KINDS).map((kind, at) => {
    const [before = 0, after = 0] = [amongFew[at], amongMany[at]];
    return {
      label: `ms until ${kind} answers`,
      figures: `${after.toFixed(0)} among ${many}, ${before.toFixed(0)} among ${FEW}`,
      result: `${(after / before).toFixed(2)}×`,
      target: `at most ${TARGET}×`,
      met: after / before <= TARGET,
    };
  });
}
