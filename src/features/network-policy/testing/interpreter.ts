// Runs the part of nftables' language that the compiler writes, and throws at anything else.

const numberOf = (address) => Buffer.from(address.split(".").map(Number)).readUInt32BE();

/** Gives a function that says whether the first packet of a connection passes the hook `forward`. */
export function interpret(script: string) {
  const sets = new Map();
  const chains = new Map();
  for (const [, kind, name, body] of script.matchAll(/^ {2}(set|chain) (\w+) \{\n(.*?)\n {2}\}$/gms)) {
    if (kind === "set") sets.set(name, /elements = \{ (.+) \}/.exec(body)[1].split(", ").map(rangeOf));
    else
      chains.set(
        name,
        body.split("\n").map((line) => ruleOf(line.trim())),
      );
  }

  /** A rule gives a verdict, or nothing if the next is to be tried. */
  function ruleOf(line) {
    if (
      /^(type filter .* policy accept;|ct (mark \d+|direction reply|state related) accept|ct mark set \d+)$/.test(line)
    )
      return () => undefined;
    if (line === "drop") return () => "drop";
    const [, pairs] = /^ip saddr \. ip daddr \{ (.+) \} accept$/.exec(line) ?? [];
    if (pairs) return ({ from, to }) => (pairs.split(", ").includes(`${from} . ${to}`) ? "accept" : undefined);
    const [, keyField, jumps] = /^ip (saddr|daddr) vmap \{ (.+) \}$/.exec(line) ?? [];
    if (jumps) {
      const targets = new Map(jumps.split(", ").map((jump) => jump.split(" : jump ")));
      return (packet) => {
        const chain = targets.get(addressOf(packet, keyField));
        return chain && run(chain, packet) === "drop" ? "drop" : undefined;
      };
    }
    const match = /^(?:meta l4proto (\w+) |(\w+) dport (\d+)(?:-(\d+))? )?(?:ip (saddr|daddr) @(\w+) )?return$/.exec(
      line,
    );
    if (!match) throw new Error(`cannot read the rule "${line}"`);
    const [, anyPort, protocol = anyPort, first = 0, last = first || 65_535, field, set] = match;
    return (packet) => {
      const address = set && numberOf(addressOf(packet, field));
      if (set && !sets.get(set).some(([low, high]) => low <= address && address <= high)) return undefined;
      if (protocol && protocol !== packet.protocol.toLowerCase()) return undefined;
      return Number(first) <= packet.port && packet.port <= Number(last) ? "return" : undefined;
    };
  }

  function run(chain, packet) {
    for (const rule of chains.get(chain)) {
      const verdict = rule(packet);
      if (verdict) return verdict;
    }
  }

  return (packet) => !chains.has("forwarded") || run("forwarded", packet) !== "drop";
}

function rangeOf(element) {
  const [low, high = low] = element.split("-");
  return [numberOf(low), numberOf(high)];
}

function addressOf({ from, to }, field) {
  return field === "saddr" ? from : to;
}
