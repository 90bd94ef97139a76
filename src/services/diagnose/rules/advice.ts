import { sh } from "#core/support/shell";
import type { Cause } from "../finding.ts";

/** Values for a command. Each is a checked name from the input, or a word in capitals for the reader to replace. */
export interface FixArguments {
  /** `kubectl` or `oc`, with the namespace if it is known. */
  client: string[];
  pod: string;
  /** `kind/name` of the object that the finding is about. */
  object: string;
  image: string;
  repository: string;
  registry: string;
  host: string;
  /** `host:port` of the registry. */
  address: string;
  secret: string;
  /** The image that the input suggests was meant. */
  better?: string;
}

interface Advice {
  advice: string;
  fix: (values: FixArguments) => string;
}

const listTags = ({ repository }: FixArguments) => sh`skopeo list-tags ${`docker://${repository}`}`;
const showManifest = ({ image }: FixArguments) => sh`skopeo inspect --raw ${`docker://${image}`}`;
const ping = ({ registry }: FixArguments) => sh`curl -sSv --max-time 10 ${`https://${registry}/v2/`}`;
const describe = ({ client, object }: FixArguments) => sh`${client} describe ${object}`;
const setImage = ({ client, better = "REGISTRY/REPOSITORY:TAG" }: FixArguments) =>
  sh`${client} set image WORKLOAD ${`CONTAINER=${better}`}`;
const createSecret = ({ client, secret, registry }: FixArguments) =>
  sh`${client} create secret docker-registry ${secret} --docker-server=${registry} --docker-username=USER --docker-password=PASSWORD`;
const showCertificate = ({ address, host }: FixArguments) =>
  sh`openssl s_client -connect ${address} -servername ${host} </dev/null | openssl x509 -noout -issuer -dates -ext subjectAltName`;

/** What to do about each cause. No command here deletes anything. */
export const ADVICE: Record<Cause, Advice> = {
  "tag-not-found": { advice: "See which tags exist, then push the missing one or name another.", fix: listTags },
  "digest-not-found": {
    advice: "The image was deleted or pruned, or never copied here. Push it again, or deploy one that exists.",
    fix: listTags,
  },
  "blob-not-found": {
    advice: "Push the image again from a good copy, and check the registry's storage and garbage collection.",
    fix: ({ image }) => sh`skopeo copy --all docker://GOOD_COPY ${`docker://${image}`}`,
  },
  "repository-not-found-or-denied": {
    advice:
      "Check the spelling. If this works with your own login, the repository is private and the pod needs a pull secret.",
    fix: listTags,
  },
  "short-name-resolution": { advice: "Name the image in full, with its registry.", fix: setImage },
  "invalid-reference": {
    advice: "Correct the name. Look for capitals, spaces, a scheme, an empty tag or a variable that was not replaced.",
    fix: setImage,
  },
  "auth-failed": {
    advice: "Put credentials that work into a secret, and list it under the pod's imagePullSecrets.",
    fix: createSecret,
  },
  "pull-secret-missing": { advice: "Create the secret in the pod's own namespace.", fix: createSecret },
  "rate-limited": {
    advice: "The node will retry. To stay under a registry's limit, pull with an account or through a mirror.",
    fix: createSecret,
  },
  "tls-untrusted": {
    advice: "See who issued the certificate, and add that authority to the container runtime on every node.",
    fix: showCertificate,
  },
  "tls-expired": {
    advice: "Compare the certificate's dates with the node's clock, and renew it or set the clock.",
    fix: showCertificate,
  },
  "tls-name-mismatch": {
    advice: "Use one of the names in the certificate, or issue one that covers this name.",
    fix: showCertificate,
  },
  "plain-http-registry": {
    advice: "Confirm it, then give the registry a certificate, or mark it as insecure in the runtime on every node.",
    fix: ({ registry }) => sh`curl -sSi --max-time 10 ${`http://${registry}/v2/`}`,
  },
  "dns-failure": {
    advice: "Check the spelling, and try the name on the node. Pulls use the node's resolver, not the cluster's.",
    fix: ({ host }) => sh`getent hosts ${host}`,
  },
  "registry-unreachable": {
    advice: "Try the registry from the node. Look at firewalls, routes and the runtime's proxy settings.",
    fix: ping,
  },
  "registry-error": {
    advice: "The fault is the registry's, and the node will retry. See if it answers now, and read its log.",
    fix: ping,
  },
  "platform-mismatch": {
    advice: "See which platforms the image has. Build it for the node's, or select a node that fits.",
    fix: showManifest,
  },
  "unsupported-manifest": {
    advice: "See what the manifest is. Push the image again with a current tool, or upgrade the node's runtime.",
    fix: showManifest,
  },
  "corrupt-content": {
    advice:
      "Download it on another machine. If that fails too, push it again; if not, suspect the node's disk or a proxy.",
    fix: ({ image }) => sh`skopeo copy ${`docker://${image}`} dir:image-copy`,
  },
  "signature-rejected": {
    advice: "Read the policy on the node, then sign the image with a key that it trusts or allow the repository.",
    fix: () => "cat /etc/containers/policy.json",
  },
  "disk-full": {
    advice: "See what is full on the node, then remove unused images or grow the disk.",
    fix: () => "df -h /var/lib/*",
  },
  "never-pull": {
    advice:
      "See on the node whether it has this exact name. Load the image there, or set imagePullPolicy to IfNotPresent.",
    fix: ({ image }) => sh`crictl inspecti ${image}`,
  },
  "pull-timeout": {
    advice: "Time a pull on the node. Use a nearer mirror or a smaller image, or raise the runtime's deadline.",
    fix: ({ image }) => sh`time crictl pull ${image}`,
  },
  "sandbox-image": {
    advice:
      "Every pod on the node needs this image, and the node's settings name it, not the pod's. Try it on the node, then correct sandbox_image (containerd), pause_image (CRI-O) or --pod-infra-container-image.",
    fix: ({ image }) => sh`crictl pull ${image}`,
  },
  "network-plugin": {
    advice: "Find the network plugin's pod on that node, and see why it is not working.",
    fix: ({ client: [client = ""] }) => sh`${client} get pods --all-namespaces -o wide`,
  },
  "nodes-not-ready": {
    advice: "Read the nodes' conditions, then the kubelet's log on one that is not ready.",
    fix: ({ client: [client = ""] }) => sh`${client} describe nodes`,
  },
  unschedulable: {
    advice: "Compare the pod's requests, selectors and tolerations with what the nodes have.",
    fix: ({ client: [client = ""] }) => sh`${client} describe nodes`,
  },
  "volume-mount": {
    advice: "Check the pod's claims, and the storage behind them.",
    fix: ({ client }) => sh`${client} describe pvc`,
  },
  "config-missing": {
    advice: "Create it in the pod's namespace, or correct the name. The pod then starts by itself.",
    fix: ({ client }) => sh`${client} get configmaps,secrets,serviceaccounts`,
  },
  "crash-loop": {
    advice: "Read what the container printed before it last ended.",
    fix: ({ client, pod }) => sh`${client} logs ${pod} --all-containers --previous`,
  },
  "out-of-memory": {
    advice: "Raise the container's memory limit, or make the program use less.",
    fix: ({ client }) => sh`${client} set resources WORKLOAD --limits=memory=SIZE`,
  },
  "security-policy": {
    advice:
      "Change what the message names in the pod's securityContext, or ask an administrator for a policy that allows it.",
    fix: ({ client }) => sh`${client} edit WORKLOAD`,
  },
  "rollout-failed": {
    advice: "Nothing here shows a deeper cause. The rollout's pods and events would.",
    fix: ({ client }) => sh`${client} get pods,events -o json | berth why -`,
  },
  "recycle-failed": {
    advice: "Nothing here shows a deeper cause. The events of the recycler's pod would.",
    fix: ({ client: [client = ""] }) => sh`${client} get events --all-namespaces | grep -i recycl | berth why -`,
  },
  "build-failed": {
    advice: "Read the build's log.",
    fix: ({ client, object }) => sh`${client} logs ${object}`,
  },
  "route-not-admitted": {
    advice: "If a router gave a reason, mend that. If none has answered, see that one runs and serves this project.",
    fix: describe,
  },
  "no-endpoints": {
    advice: "Compare the route with the service, and the service's selector with the labels of the pods.",
    fix: ({ client }) => sh`${client} get endpointslices`,
  },
  unknown: { advice: "The pod's events would tell.", fix: (values) => `${describe(values)} | berth why -` },
  healthy: { advice: "Nothing needs doing. To see how it is now:", fix: ({ client }) => sh`${client} get pods` },
};
