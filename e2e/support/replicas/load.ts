import { randomInt } from "node:crypto";
import { digestOf } from "#core/images/digest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Deployments } from "#core/kinds/kubernetes";
import { messageOf } from "#core/support/errors";
import { pauseUnlessAborted, waitFor } from "#core/support/wait";
import { imageOf } from "#features/apps/config/spec";
import { ask } from "#features/retention/client";
import { ImagePrunes, TrashPrunes } from "#features/retention/schemas";
import {
  locationOf,
  newImage,
  randomLayer,
  UnexpectedAnswer,
  type WireClient,
  withDigest,
} from "#services/registry/testing/wire-client";
import type { WebProject } from "../web-project.ts";
import { podSpec, scaledToZero } from "../workloads.ts";
import type { ReplicatedServer } from "./replicated-server.ts";

const MAX_ROUNDS = 2000;
const REST_MS = 300;

/** Something that no fault excuses. */
class Violation extends Error {}

/** Work of every kind, round after round. A round may fail while the service is down; whatever is acknowledged is noted. */
export class Load {
  /** What must be pullable from now on, under which name. */
  readonly acknowledged: { repository: string; reference: string; digest: string }[] = [];
  readonly violations: string[] = [];
  freedBytes = 0;
  readonly #server: ReplicatedServer;
  readonly #web: WebProject;
  readonly #stopping = new AbortController();
  readonly #kinds = new Map<string, { successes: number; lastFailure?: string }>();
  readonly #loops: Promise<void>[];
  /** The digests that the moving tag was acknowledged to have, in order. */
  readonly #moves: string[] = [];
  #releases = 0;
  /** Some of the time only garbage has these, so that a push can meet their removal. */
  readonly #recurring = [randomLayer(), randomLayer(), randomLayer()];

  constructor(server: ReplicatedServer, web: WebProject) {
    this.#server = server;
    this.#web = web;
    const kinds: Record<string, (round: number) => Promise<unknown>> = {
      push: (round) => this.#push(round),
      pull: () => this.#pullOne(),
      move: () => this.#moveTag(),
      hold: (round) => this.#hold(round),
      rollout: () => this.#rollOut(),
      prune: () => this.#prune(),
    };
    this.#loops = Object.entries(kinds).map(([kind, round]) => this.#repeat(kind, round));
  }

  /** Waits until every kind of work has succeeded again. */
  async awaitSuccess(): Promise<void> {
    const before = new Map([...this.#kinds].map(([kind, { successes }]) => [kind, successes]));
    const hasSucceeded = () => {
      const stuck = [...this.#kinds].filter(([kind, { successes }]) => successes === before.get(kind));
      if (stuck.length === 0 || this.violations.length > 0) return true;
      throw new Error(stuck.map(([kind, { lastFailure }]) => `${kind} (${lastFailure})`).join(", "));
    };
    await waitFor("all work to succeed", hasSucceeded, { timeoutMs: 200_000 });
  }

  /** Waits until these kinds have failed. */
  async awaitFailure(...kinds: string[]): Promise<void> {
    const tallies = kinds.flatMap((kind) => this.#kinds.get(kind) ?? []);
    for (const tally of tallies) tally.lastFailure = undefined;
    await waitFor(`${kinds} to fail`, () => tallies.every(({ lastFailure }) => lastFailure));
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await Promise.all(this.#loops);
  }

  async #repeat(kind: string, work: (round: number) => Promise<unknown>): Promise<void> {
    const { signal } = this.#stopping;
    const tally: { successes: number; lastFailure?: string } = { successes: 0 };
    this.#kinds.set(kind, tally);
    for (let round = 0; round < MAX_ROUNDS && !signal.aborted; round++) {
      try {
        await work(round);
        tally.successes++;
      } catch (error) {
        tally.lastFailure = messageOf(error);
        // Of the registry's refusals, only "try again" is right here.
        if (error instanceof Violation || (error instanceof UnexpectedAnswer && error.answer.status !== 503))
          this.violations.push(`${kind}: ${tally.lastFailure}`);
      }
      await pauseUnlessAborted(REST_MS, signal);
    }
  }

  #anyReplica(): WireClient {
    const serving = [...this.#server.serving];
    return serving[randomInt(serving.length)]?.client as WireClient;
  }

  /** Each request of the upload goes to a replica of its own. */
  async #push(round: number): Promise<void> {
    const [repository, reference] = [`${this.#web.name}/kept`, `v${round}`];
    const layer = randomLayer(20_000);
    let location = await this.#anyReplica().startUpload(repository);
    for (const chunk of [layer.bytes.subarray(0, 9000), layer.bytes.subarray(9000)])
      location = locationOf(await this.#anyReplica().expect(202, "PATCH", location, chunk));
    await this.#anyReplica().expect(201, "PUT", withDigest(location, layer.digest));
    const { digest } = await this.#anyReplica().push(repository, newImage([layer]), reference);
    this.acknowledged.push({ repository, reference, digest });
  }

  async #pullOne(): Promise<void> {
    const { repository, reference, digest } = await waitFor("a push", () => this.acknowledged.at(-1 - randomInt(10)));
    const pulled = await this.#anyReplica().pull(repository, reference);
    if (pulled !== digest) throw new Violation(`${repository}:${reference} is ${pulled}, not ${digest}`);
  }

  /** A move that was never acknowledged may take effect at any time, so only the acknowledged ones can be stale. */
  async #moveTag(): Promise<void> {
    const repository = `${this.#web.name}/moving`;
    const image = newImage([randomLayer(), this.#recurring[randomInt(this.#recurring.length)] ?? randomLayer()]);
    await this.#anyReplica().push(repository, image, "latest");
    const earlier = this.#moves.slice();
    this.#moves.push(image.digest);
    const checkReplica = async ({ client }: { client: WireClient }) => {
      const served = digestOf((await client.expect(200, "GET", `${repository}/manifests/latest`)).body);
      if (earlier.includes(served)) throw new Violation(`the tag was served as ${served} after it had moved`);
    };
    await Promise.all([...this.#server.serving].map(checkReplica));
  }

  /** The next round moves the tag on, and from then only the hold keeps the image. */
  async #hold(round: number): Promise<void> {
    const { name: namespace, kube } = this.#web;
    const [repository, name] = [`${namespace}/held`, `holder-${round}`];
    const { digest } = await this.#anyReplica().push(repository, newImage(), "latest");
    const holder = scaledToZero("Deployment", name, podSpec(`${INTERNAL_REGISTRY}/${repository}@${digest}`));
    await kube.create(Deployments, { ...holder, metadata: { namespace, name } });
    this.acknowledged.push({ repository, reference: digest, digest });
    await pauseUnlessAborted(REST_MS, this.#stopping.signal);
  }

  /** Once the push is acknowledged, the rollout must come by itself. */
  async #rollOut(): Promise<void> {
    const web = this.#web;
    // A push that failed is repeated with the same image, since it may yet take effect.
    const image = await web.push("latest", `release ${this.#releases}`);
    this.#releases++;
    const isRunning = async () => {
      const latest = (await web.revisions()).at(-1);
      return (
        latest?.phase === "Complete" && latest.available === 1 && imageOf(latest.rc.spec?.template, "web") === image
      );
    };
    await waitFor(`${image} to roll out`, isRunning, { timeoutMs: 190_000, intervalMs: 200 }).catch((error) => {
      throw new Violation(messageOf(error));
    });
  }

  async #prune(): Promise<void> {
    const { kube } = this.#web;
    const everything = { confirm: true, keepYoungerThan: "0s" };
    await ask(kube, ImagePrunes, { ...everything, keepTagRevisions: 0 });
    const { freedBytes = 0 } = await ask(kube, TrashPrunes, everything);
    this.freedBytes += freedBytes;
  }
}
