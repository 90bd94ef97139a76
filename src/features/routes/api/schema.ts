import { z } from "zod";
import { condition, kindSchema } from "#runtime/api/schema";
import { DEFAULT_WEIGHT, MAX_WEIGHT } from "../weights.ts";

const MAX_PEM_LENGTH = 64 * 1024;

/** An optional enum that also accepts "", which Go clients write for an unset field. */
function choice<const Value extends string>(...values: Value[]) {
  return z.enum(["", ...values], `must be ${values.join(" or ")}`).optional();
}

const pem = z.string().max(MAX_PEM_LENGTH).optional();
const unsupported = z.looseObject({}).optional().describe("Berth does not support it.");

const target = z.object({
  kind: choice("Service"),
  name: z.string().min(1),
  weight: z.int().min(0).max(MAX_WEIGHT).optional().describe(`Its share of the traffic. Default: ${DEFAULT_WEIGHT}.`),
});

const tls = z.object({
  termination: choice("edge", "passthrough", "reencrypt").describe("Where TLS ends. Default: edge."),
  insecureEdgeTerminationPolicy: choice("None", "Allow", "Redirect").describe("What becomes of plain HTTP."),
  certificate: pem.describe("Served in place of the router's default certificate."),
  key: pem,
  caCertificate: pem.describe("The chain that is served with the certificate."),
  destinationCACertificate: pem.describe("With reencrypt, what the pods' certificates are verified by."),
  externalCertificate: unsupported,
});

const spec = z.object({
  host: z.string().optional().describe("Default: NAME-PROJECT under the cluster's domain."),
  subdomain: z.string().optional().describe("With no host, each router serves this name under its own domain."),
  path: z.string().optional().describe("Only requests for this path, or for one below it, take the Route."),
  to: target,
  alternateBackends: z.array(target).max(3).optional().describe("More Services, which share the traffic by weight."),
  port: z
    .object({ targetPort: z.union([z.int().min(1).max(65_535), z.string().min(1)], "must be a port's name or number") })
    .optional()
    .describe("The name of a Service's port, or the number of a pod's. Default: the first."),
  tls: tls.optional(),
  wildcardPolicy: choice("None", "Subdomain"),
  httpHeaders: unsupported,
});

const ingress = z
  .object({
    host: z.string(),
    routerName: z.string(),
    routerCanonicalHostname: z.string(),
    wildcardPolicy: z.string(),
    conditions: z.array(condition),
  })
  .partial();

export const routeSchema = kindSchema("A host name at which the router serves a Service.", {
  spec,
  status: z.object({ ingress: z.array(ingress).optional().describe("What each router made of it.") }).optional(),
});

export type Route = z.infer<typeof routeSchema>;
export type RouteIngress = z.infer<typeof ingress>;
export type RouteTarget = z.infer<typeof target>;
