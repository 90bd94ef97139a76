import type { Cause } from "../finding.ts";

export const IMAGE = "registry.example.com/shop/web:1.4";
const DIGEST = `sha256:${"5e".repeat(32)}`;
const V2 = "https://registry.example.com/v2";
const resolving = `failed to pull and unpack image "${IMAGE}": failed to resolve reference "${IMAGE}":`;
const head = `${resolving} failed to do request: Head "${V2}/shop/web/manifests/1.4":`;
const status = `${resolving} unexpected status from HEAD request to ${V2}/shop/web/manifests/1.4:`;
const copying = `failed to pull and unpack image "${IMAGE}": failed to copy:`;
const reading = `initializing source docker://${IMAGE}: reading manifest 1.4 in registry.example.com/shop/web:`;
const pinging = `pinging container registry registry.example.com: Get "${V2}/":`;
const daemon = "Error response from daemon:";

/** How containerd, CRI-O and Docker say why they could not pull IMAGE. Model-labelled. */
export const PULL_ERRORS: Partial<Record<Cause, string[]>> = {
  "tag-not-found": [
    `${daemon} unknown: Not Found`,

    `${resolving} ${IMAGE}: not found`,
    `${reading} manifest unknown`,
    `${reading} unknown: Tag 1.4 was deleted or has expired. To pull, revive via time machine`,
    `${reading} StatusCode: 404, <html>`,
    `${daemon} manifest for ${IMAGE} not found: manifest unknown: Requested image not found`,
    `${daemon} unknown: artifact shop/web:1.4 not found`,
    `image pull failed for ${IMAGE}, this may be because there are no credentials on this request. details: (Tag 1.4 not found in repository shop/web)`,
    `[${resolving} ${IMAGE}: not found, ${resolving} failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized]`,
    `initializing source docker://${IMAGE}: (Mirrors also failed: [mirror.example.com/shop/web:1.4: reading manifest 1.4 in mirror.example.com/shop/web: manifest unknown]): ${IMAGE}: ${pinging} dial tcp 192.0.2.7:443: i/o timeout`,
  ],
  "digest-not-found": [
    `${copying} httpReadSeeker: failed open: content at ${V2}/shop/web/manifests/${DIGEST} not found: not found`,
  ],
  "blob-not-found": [
    `${copying} could not fetch content descriptor ${DIGEST} (application/vnd.oci.image.config.v1+json) from remote: no`,

    `${copying} httpReadSeeker: failed open: could not fetch content descriptor ${DIGEST} (application/vnd.oci.image.layer.v1.tar+gzip) from remote: not found`,
    `${copying} httpReadSeeker: failed open: content at ${V2}/shop/web/blobs/${DIGEST} not found: not found`,
    `reading blob ${DIGEST}: fetching blob: blob unknown to registry`,
    `Error reading blob ${DIGEST}: Invalid status code returned when fetching blob 404 (Not Found)`,
    "error pulling image configuration: download failed after attempts=1: unknown blob",
  ],
  "repository-not-found-or-denied": [
    'Status 403 trying to pull repository shop/web: "please verify that it exists and you have permission to access it."',

    `${resolving} pull access denied, repository does not exist or may require authorization: server message: insufficient_scope: authorization failed`,
    `${reading} errors: denied: requested access to the resource is denied unauthorized: authentication required`,
    `${reading} name unknown: repository name not known to registry`,
    `${daemon} repository shop/web not found: does not exist or no pull access`,
    `${daemon} unknown: repository shop/web not found`,
    "Error: image shop/web:1.4 not found",
  ],
  "auth-failed": [
    `${resolving} failed to authorize: failed to fetch oauth token: unexpected status: 400 Bad Request`,

    `${resolving} failed to handle basic auth because missing username or secret`,
    "illegal base64 data at input byte 8",

    `${status} 401 Unauthorized`,
    `${status} 403 Forbidden`,
    `${daemon} denied: Unauthenticated request. It has no permission on the resource (or it may not exist)`,
    `${resolving} pulling from host registry.example.com failed with status code [manifests 1.4]: 403 Forbidden`,
    `${resolving} failed to authorize: failed to fetch oauth token: unexpected status: 401 Unauthorized`,
    `${resolving} pull access denied, repository does not exist or may require authorization: authorization failed: no basic auth credentials`,
    `${reading} unauthorized: access to the requested resource is not authorized`,
    "unable to retrieve auth token: invalid username/password: unauthorized: Please login to the Red Hat Registry",
    `${daemon} pull access denied for shop/web, repository does not exist or may require 'docker login': denied: Your authorization token has expired. Reauthenticate and try again.`,
    `${daemon} Get ${V2}/shop/web/manifests/1.4: denied: access forbidden`,
    `${daemon} Head "${V2}/shop/web/manifests/1.4": denied`,
  ],
  "rate-limited": [`${status} 429 Too Many Requests`, `${reading} toomanyrequests: Rate exceeded`, "pull QPS exceeded"],
  "tls-untrusted": [
    `${head} x509: certificate specifies an incompatible key usage`,

    `${head} tls: failed to verify certificate: x509: certificate signed by unknown authority`,
    `${pinging} x509: certificate signed by unknown authority (possibly because of "crypto/rsa: verification error")`,
  ],
  "tls-expired": [
    `${head} x509: certificate has expired or is not yet valid: current time 2025-03-02T10:00:00Z is after 2025-03-01T00:00:00Z`,
  ],
  "tls-name-mismatch": [
    `${head} x509: certificate is valid for ingress.local, not registry.example.com`,
    `${pinging} x509: certificate relies on legacy Common Name field, use SANs instead`,
  ],
  "plain-http-registry": [
    `${head} http: server gave HTTP response to HTTPS client`,
    `${daemon} Get ${V2}/: tls: oversized record received with length 20527`,
  ],
  "dns-failure": [
    `${head} dial tcp: lookup registry.example.com: no such host`,
    `${head} dial tcp: lookup registry.example.com on 10.0.0.2:53: read udp 10.0.0.9:4410->10.0.0.2:53: i/o timeout`,
    `${pinging} dial tcp: lookup registry.example.com on [::1]:53: read udp [::1]:5000->[::1]:53: read: connection refused`,
    `${head} dial tcp: lookup registry.example.com: Try again`,
    `${head} proxyconnect tcp: dial tcp: lookup proxy.example.com: no such host`,
  ],
  "registry-unreachable": [
    `${head} remote error: tls: handshake failure`,

    `${head} dial tcp 192.0.2.7:443: connect: connection refused`,
    `${head} dial tcp [2001:db8::7]:443: connect: network is unreachable`,
    `${head} net/http: TLS handshake timeout`,
    `${head} EOF`,
    `code = DeadlineExceeded desc = ${head} dial tcp 192.0.2.7:443: i/`,
    `${head} read tcp 10.0.0.9:5012->192.0.2.7:443: read: connection reset by peer`,
    `${head} proxyconnect tcp: dial tcp 10.0.0.3:3128: i/o timeout`,
    `${head} Forbidden`,
    `${daemon} Get "${V2}/": net/http: request canceled while waiting for connection (Client.Timeout exceeded while awaiting headers)`,
    `${daemon} Get "${V2}/": context deadline exceeded`,
  ],
  "registry-error": [
    `${reading} unavailable: service unavailable`,

    `${status} 503 Service Unavailable`,
    `${reading} received unexpected HTTP status: 502 Bad Gateway`,
    `${resolving} failed to authorize: failed to fetch anonymous token: unexpected status: 500 Internal Server Error`,
    "pinging container registry registry.example.com: invalid status code from registry 503 (Service Unavailable)",
  ],
  "platform-mismatch": [
    `failed to pull and unpack image "${IMAGE}": no match for platform in manifest: not found`,
    "no matching manifest for linux/arm64/v8 in the manifest list entries",
    'choosing image instance: no image found in image index for architecture s390x, variant "", OS linux',
    'image operating system "windows" cannot be used on this platform',
  ],
  "unsupported-manifest": [
    'Unimplemented manifest MIME type "application/vnd.oci.image.index.v1+json"',
    "media-type: schema 1 not supported",
    `failed to extract layer ${DIGEST}: failed to get stream processor for application/json: no processor for media-type`,

    `${reading} manifest unknown: OCI index found, but accept header does not support OCI indexes`,
    'failed to get converter: not implemented: media type "application/vnd.docker.distribution.manifest.v1+prettyjws" is no longer supported since containerd v2.1',
    `${daemon} missing signature key`,
    'unsupported docker v2s2 media type: "application/vnd.cncf.helm.config.v1+json"',
  ],
  "corrupt-content": [
    `Download config.json digest ${DIGEST} does not match expected sha256:0a1b`,
    "number of layers and diffIDs don't match: 5 != 6",

    `failed commit on ref "layer-${DIGEST}": unexpected commit digest ${DIGEST}, expected sha256:0a1b: failed precondition`,
    "writing blob: happened during read: Digest did not match, expected sha256:0a1b, got sha256:2c3d",
    "failed to register layer: Error processing tar file(exit status 1): archive/tar: invalid tar header",
    `failed to extract layer ${DIGEST}: open /var/lib/x: permission denied: unknown`,
    `image verification failed for digest ${DIGEST}`,
  ],
  "signature-rejected": [
    "registry registry.example.com is blocked in /etc/containers/registries.conf or /etc/containers/registries.conf.d",

    "Source image rejected: A signature was required, but no signature exists",
    `Source image rejected: Running image docker://${IMAGE} is rejected by policy.`,
  ],
  "disk-full": [`failed to extract layer ${DIGEST}: write /var/lib/containerd/x: no space left on device: unknown`],
  "pull-timeout": [
    `${copying} context canceled`,
    "context deadline exceeded",
    `${copying} read tcp 10.0.0.9:5012->192.0.2.7:443: i/o timeout`,
    "net/http: request canceled (Client.Timeout exceeded while reading body)",
  ],
  unknown: ["exit status 1", `${status} 418 I'm a teapot`, `${resolving} failed to do req`],
};
