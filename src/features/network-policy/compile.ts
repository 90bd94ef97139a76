import { createHash } from "node:crypto";
import { type Allowance, isolationsOf } from "./allowances.ts";
import type { Direction } from "./groups.ts";
import type { Network } from "./network.ts";
import { formatRange, type Range } from "./ranges.ts";

const TABLE = "ip berth_policy";
/** The table is declared first, since deleting one that does not exist is an error. */
const REMOVE_TABLE = [`table ${TABLE}`, `delete table ${TABLE}`];

const PROTOCOLS: Record<string, string> = { TCP: "tcp", UDP: "udp", SCTP: "sctp" };

/** The fields of a packet that hold the isolated pod's address, and its peer's. */
const FIELDS: Record<Direction, { own: string; peer: string }> = {
  Egress: { own: "ip saddr", peer: "ip daddr" },
  Ingress: { own: "ip daddr", peer: "ip saddr" },
};

/**
 * The script for `nft -f` that replaces a node's rules in one transaction. It holds numbers and no text of a user's.
 * Every node gets the same, so the first on a packet's way judges it before it can hide the source for a NodePort.
 */
export function compilePolicies(network: Network): string {
  const definitions = new Definitions();
  const isolated = { Egress: isolationsOf(network, "Egress"), Ingress: isolationsOf(network, "Ingress") };
  const addresses = [...new Set([...isolated.Egress, ...isolated.Ingress].flatMap((one) => one.addresses))];
  if (addresses.length === 0) return textOf(REMOVE_TABLE);

  const check = (direction: Direction) => {
    const jumps = isolated[direction].flatMap((isolation) => {
      const chain = definitions.chain(direction, isolation.allowed);
      return isolation.addresses.map((address) => `${address} : jump ${chain}`);
    });
    return jumps.length > 0 ? [`${FIELDS[direction].own} vmap { ${jumps.join(", ")} }`] : [];
  };
  const [egress, ingress] = [check("Egress"), check("Ingress")];
  const answers = ["ct direction reply accept", "ct state related accept"];
  const toItself = `ip saddr . ip daddr { ${addresses.map((address) => `${address} . ${address}`).join(", ")} } accept`;
  // An allowed connection gets the mark of these rules, so it is judged once, and again whenever they change.
  const mark = markOf([...definitions.lines, ...egress, ...ingress]);
  const forward = [`ct mark ${mark} accept`, ...answers, toItself, ...egress, ...ingress, `ct mark set ${mark}`];
  return textOf([
    ...REMOVE_TABLE,
    ...block(`table ${TABLE}`, [
      ...definitions.lines,
      // Both hooks come after a Service's address is translated. Neither sees what the node sends, such as probes.
      ...block("chain forwarded", ["type filter hook forward priority 10; policy accept;", ...forward]),
      ...block("chain to_node", ["type filter hook input priority 10; policy accept;", ...answers, ...egress]),
    ]),
  ]);
}

/** The sets and chains of a table. Those with the same content are defined once. */
class Definitions {
  readonly lines: string[] = [];
  readonly #names = new Map<string, string>();
  /** Many rules share one list of peers, which can be long. */
  readonly #sets = new Map<readonly Range[], string>();

  /** A chain that returns for what is allowed, and drops the rest. */
  chain(direction: Direction, allowed: Allowance[]): string {
    const rules = allowed.filter(({ peers }) => peers?.length !== 0).map((one) => this.#rule(direction, one));
    return this.#define("chain", direction.toLowerCase(), [...new Set(rules), "drop"]);
  }

  #rule(direction: Direction, { peers, protocol, ports }: Allowance): string {
    const name = protocol && PROTOCOLS[protocol];
    const service = ports ? `${name} dport ${[...new Set(ports)].join("-")}` : name && `meta l4proto ${name}`;
    // The port comes first, since comparing it costs less than a look-up in a set.
    return [service, peers && `${FIELDS[direction].peer} @${this.#set(peers)}`, "return"].filter(Boolean).join(" ");
  }

  #set(peers: readonly Range[]): string {
    const body = () => ["type ipv4_addr", "flags interval", `elements = { ${peers.map(formatRange).join(", ")} }`];
    const name = this.#sets.get(peers) ?? this.#define("set", "peers", body());
    this.#sets.set(peers, name);
    return name;
  }

  #define(kind: "set" | "chain", prefix: string, body: string[]): string {
    const content = textOf([prefix, ...body]);
    const known = this.#names.get(content);
    if (known) return known;
    const name = `${prefix}_${this.#names.size}`;
    this.#names.set(content, name);
    for (const line of block(`${kind} ${name}`, body)) this.lines.push(line);
    return name;
  }
}

/** Never 0, which is the mark of a new connection. */
function markOf(lines: string[]): number {
  return createHash("sha256").update(textOf(lines)).digest().readUInt32BE() || 1;
}

function block(head: string, body: string[]): string[] {
  return [`${head} {`, ...body.map((line) => `  ${line}`), "}"];
}

function textOf(lines: string[]): string {
  return `${lines.join("\n")}\n`;
}
