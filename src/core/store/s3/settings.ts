/** The `blobs.s3` section of the configuration. */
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
  /** Without credentials, the SDK uses its default provider chain. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string | undefined } | undefined;
  redirect: boolean;
  /** How long a request may take, and a download stand still. */
  timeout: string;
}
