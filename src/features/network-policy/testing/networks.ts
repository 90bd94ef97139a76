import fc from "fast-check";
import { parseAddress } from "../ranges.ts";
import { platformStandIns } from "../stand-ins.ts";

// Random networks from a small vocabulary, so that selectors, ports and blocks often meet.

export const CONTROL_PLANE = "10.77.0.1";
export const NODE = "10.77.0.11";
export const PROTOCOLS = ["TCP", "UDP", "SCTP"];
export const STAND_INS = platformStandIns({
  controlPlane: CONTROL_PLANE,
  registryPort: 5000,
  nodes: [parseAddress(NODE), parseAddress("10.77.0.210")],
});

const NAME = "kubernetes.io/metadata.name";
const NAMESPACES = ["one", "two"];
const PORTS = [53, 80, 81, 5000, 5353];

const oneOf = (values) => fc.constantFrom(...values);
const few = (arbitrary, minLength = 0) => fc.array(arbitrary, { minLength, maxLength: 2 });
const optional = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });

// Every object has a property named "constructor".
const [key, value] = [oneOf(["app", "constructor"]), oneOf(["a", ""])];
const labels = fc.dictionary(key, value, { maxKeys: 2, noNullPrototype: true });
const requirement = fc.oneof(
  fc.record({ key, operator: oneOf(["In", "NotIn"]), values: few(value, 1) }),
  fc.record({ key, operator: oneOf(["Exists", "DoesNotExist"]) }),
);
const selector = fc.oneof(fc.constant({}), optional({ matchLabels: labels, matchExpressions: few(requirement) }));
const namespaceSelector = fc.oneof(
  selector,
  oneOf([
    ...["one", "openshift-dns", "kube-system", "openshift-image-registry"].map((name) => ({ [NAME]: name })),
    { "network.openshift.io/policy-group": "ingress" },
    { "policy-group.network.openshift.io/host-network": "" },
  ]).map((matchLabels) => ({ matchLabels })),
);
const ipBlock = optional(
  {
    cidr: oneOf(["0.0.0.0/0", "10.128.0.0/16", "010.128.1.3/29", "10.77.0.0/24", "255.255.255.255/32", "::/0"]),
    except: few(oneOf(["10.128.1.2/32", "10.128.1.2/31", "10.128.1.4/30", "10.77.0.1/32", "128.0.0.0/1"])),
  },
  ["cidr"],
);
const peer = fc.oneof(
  fc.record({ ipBlock }),
  fc.record({ podSelector: selector }),
  optional({ namespaceSelector, podSelector: selector }, ["namespaceSelector"]),
);
const [protocol, portName] = [oneOf(PROTOCOLS), oneOf(["web", "dns"])];
const port = fc.oneof(
  optional({ protocol, port: fc.oneof(oneOf(PORTS), portName) }),
  optional({ protocol, port: oneOf([1, 80, 81]), endPort: oneOf([81, 5000, 65_535]) }, ["port", "endPort"]),
);
const policy = fc.record({
  metadata: fc.record({ namespace: oneOf(NAMESPACES) }),
  spec: fc.record({
    podSelector: selector,
    policyTypes: oneOf([["Ingress"], ["Egress"], ["Ingress", "Egress"]]),
    ingress: few(optional({ from: few(peer), ports: few(port) })),
    egress: few(optional({ to: few(peer), ports: few(port) })),
  }),
});
const pod = fc.record({
  namespace: oneOf(NAMESPACES),
  labels: fc.option(labels, { nil: undefined, freq: 12 }),
  ports: few(optional({ name: portName, containerPort: oneOf(PORTS), protocol }, ["name", "containerPort"])),
});

export const networks = fc.record({
  policies: fc.array(policy, { minLength: 1, maxLength: 4 }),
  namespaces: fc
    .tuple(labels, labels)
    .map((all) => new Map(NAMESPACES.map((name, index) => [name, { ...all[index], [NAME]: name }]))),
  pods: fc
    .array(pod, { minLength: 2, maxLength: 5 })
    .map((pods) => pods.map((one, index) => ({ ...one, address: `10.128.1.${2 + index}` }))),
  standIns: fc.constant(STAND_INS),
});
