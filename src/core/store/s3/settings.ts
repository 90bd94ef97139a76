export interface S3Settings {
  bucket: string;
  /** Amazon's by default. */
  endpoint?: string | undefined;
  region?: string | undefined;
  /** With no slash at either end. */
  prefix: string;
  pathStyle: boolean;
  /** A file with the certificates to trust. */
  ca?: string | undefined;
  /** Without them, the SDK looks in its usual places. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string | undefined } | undefined;
  redirect: boolean;
  /** How long a request may take, and a download stand still. */
  timeout: string;
}
