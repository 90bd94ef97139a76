import { BlockList } from "node:net";
import { CONTROL_PLANE, NODE } from "./networks.ts";

// What the policies say of one connection, read straight from them. It shares no code with the compiler.

const NAME = "kubernetes.io/metadata.name";

export function modelAllows(network, connection): boolean {
  const [source, target] = [connection.from, connection.to].map((ip) => network.pods.find((pod) => pod.address === ip));
  if (source && source === target) return true;
  const asPod = (pod) => ({
    ...pod,
    namespaceLabels: network.namespaces.get(pod.namespace),
    numbers: [connection.port],
  });
  const nobody = { ports: [], numbers: [connection.port] };
  const sources = source ? [asPod(source)] : [nobody, ...platformSources(connection.from)];
  const targets = target ? [asPod(target)] : [nobody, ...platformTargets(connection)];

  const permits = (pod, type, isAllowedBy) => {
    const selecting = network.policies.filter(
      ({ metadata, spec }) =>
        metadata.namespace === pod?.namespace &&
        spec.policyTypes.includes(type) &&
        (!pod.labels || selects(spec.podSelector, pod.labels)),
    );
    if (selecting.length === 0) return true;
    return Boolean(pod.labels) && selecting.some(({ spec }) => spec[type.toLowerCase()]?.some(isAllowedBy));
  };
  const mayLeave = permits(source, "Egress", ({ to, ports }) =>
    targets.some((one) => hasPeer(to, source.namespace, one, connection.to) && hasPort(ports, one, connection)),
  );
  const mayEnter = permits(target, "Ingress", ({ from, ports }) =>
    sources.some(
      (one) => hasPeer(from, target.namespace, one, connection.from) && hasPort(ports, targets[0], connection),
    ),
  );
  return mayLeave && mayEnter;
}

function platformPod(namespace, namespaceLabels, more = {}) {
  return {
    namespace,
    namespaceLabels: { [NAME]: namespace, ...namespaceLabels },
    labels: {},
    isPlatform: true,
    ...more,
  };
}

function platformSources(address) {
  const host = platformPod("openshift-host-network", { "policy-group.network.openshift.io/host-network": "" });
  const router = platformPod("openshift-ingress", { "network.openshift.io/policy-group": "ingress" });
  return { [CONTROL_PLANE]: [host, router], [NODE]: [host] }[address] ?? [];
}

function platformTargets({ to, protocol, port }) {
  if (to !== CONTROL_PLANE) return [];
  if (port === 5000 && protocol === "TCP")
    return [platformPod("openshift-image-registry", {}, { ports: [], numbers: [5000] })];
  if (port !== 53 || protocol === "SCTP") return [];
  const ports = [{ name: "dns", protocol: "UDP", containerPort: 53 }];
  return [
    platformPod("openshift-dns", {}, { ports, numbers: [53, 5353] }),
    platformPod("kube-system", {}, { ports, numbers: [53] }),
  ];
}

function hasPeer(peers, home, other, address) {
  if (!peers?.length) return true;
  return peers.some(({ ipBlock, namespaceSelector, podSelector }) => {
    if (ipBlock) return !other.isPlatform && isIn([ipBlock.cidr], address) && !isIn(ipBlock.except ?? [], address);
    if (!other.labels) return false;
    const inNamespace = namespaceSelector
      ? selects(namespaceSelector, other.namespaceLabels)
      : other.namespace === home;
    return inNamespace && selects(podSelector ?? {}, other.labels);
  });
}

function hasPort(ports, target, connection) {
  if (!ports?.length) return true;
  const isSameProtocol = ({ protocol }) => (protocol ?? "TCP") === connection.protocol;
  return ports.filter(isSameProtocol).some(({ port, endPort }) => {
    if (port === undefined) return true;
    if (typeof port === "number") return target.numbers.some((n) => n === port || (n > port && n <= endPort));
    return target.ports
      .filter(isSameProtocol)
      .some((own) => own.name === port && own.containerPort === connection.port);
  });
}

function selects({ matchLabels, matchExpressions }, labels) {
  const own = new Map(Object.entries(labels));
  const equalities = Object.entries(matchLabels ?? {}).map(([key, one]) => ({ key, operator: "In", values: [one] }));
  return [...equalities, ...(matchExpressions ?? [])].every(({ key, operator, values }) => {
    const isIn = values?.includes(own.get(key));
    return { In: isIn, NotIn: !isIn, Exists: own.has(key), DoesNotExist: !own.has(key) }[operator];
  });
}

const blocks = new Map();

function isIn(cidrs, address) {
  return cidrs.some((cidr) => {
    if (cidr.includes(":")) return false;
    const key = `${address} in ${cidr}`;
    if (!blocks.has(key)) {
      const [list, [base, prefix]] = [new BlockList(), cidr.split("/")];
      list.addSubnet(base.split(".").map(Number).join("."), Number(prefix));
      blocks.set(key, list.check(address));
    }
    return blocks.get(key);
  });
}
