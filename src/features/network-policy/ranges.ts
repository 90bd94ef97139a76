import type { IPBlock } from "kubernetes-types/networking/v1.js";

/** The first and the last of some consecutive IPv4 addresses, as numbers. */
export type Range = readonly [first: number, last: number];

export function parseAddress(address: string): number {
  return address.split(".").reduce((number, octet) => number * 256 + Number(octet), 0);
}

export function formatAddress(address: number): string {
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join(".");
}

export function formatRange([first, last]: Range): string {
  return first === last ? formatAddress(first) : `${formatAddress(first)}-${formatAddress(last)}`;
}

export function single(address: string): Range {
  return [parseAddress(address), parseAddress(address)];
}

export function includes(ranges: readonly Range[], address: string): boolean {
  const number = parseAddress(address);
  return ranges.some(([first, last]) => first <= number && number <= last);
}

/** The same addresses, in order and with no overlap, which nftables refuses. */
export function merge(ranges: readonly Range[]): Range[] {
  const merged: [number, number][] = [];
  for (const [first, last] of ranges.toSorted(([a], [b]) => a - b)) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

/** The addresses of a block. It has none if any part of it is written as IPv6, so that no exception is lost. */
export function rangesOf({ cidr, except = [] }: IPBlock): Range[] {
  const whole = parseCidr(cidr);
  const holes = except.map(parseCidr);
  if (!whole || !holes.every((hole) => hole !== undefined)) return [];
  const ranges: Range[] = [];
  let [next, end] = whole;
  for (const [first, last] of merge(holes)) {
    ranges.push([next, Math.min(first - 1, end)]);
    next = Math.max(next, last + 1);
  }
  return [...ranges, [next, end] as const].filter(([first, last]) => first <= last);
}

/** The API server also accepts leading zeros, which are decimal, and bits beyond the prefix, which do not count. */
function parseCidr(cidr: string): Range | undefined {
  const [, address, prefix] = /^(\d+\.\d+\.\d+\.\d+)\/(\d+)$/.exec(cidr) ?? [];
  if (!address) return undefined;
  const size = 2 ** (32 - Number(prefix));
  const first = Math.floor(parseAddress(address) / size) * size;
  return [first, first + size - 1];
}
