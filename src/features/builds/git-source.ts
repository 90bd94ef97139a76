/** Where a repository is, and what of it is built. As in OpenShift, the ref may also follow a # in the address. */
export function addressAndRef({ uri, ref }: { uri: string; ref?: string }): { address: string; ref?: string } {
  const [address = "", fragment] = uri.split("#");
  return { address, ref: ref || fragment };
}
