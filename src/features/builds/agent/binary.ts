import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { OrderSource } from "../pod/order.ts";
import { ARCHIVE_LIMITS, unpack } from "./archive.ts";
import { save } from "./download.ts";
import { refusePointers } from "./lfs.ts";
import { vacate } from "./paths.ts";
import { callServer } from "./server.ts";
import type { Workshop } from "./workshop.ts";

export async function fetchBinary(shop: Workshop, { asFile }: NonNullable<OrderSource["binary"]>): Promise<void> {
  shop.log.say(`Receiving the source as ${asFile ? `the file ${asFile}` : "an archive"}`);
  const upload = join(shop.scratch, "upload");
  await save(await callServer(shop, "upload"), upload, ARCHIVE_LIMITS.bytes);
  await (asFile ? rename(upload, await vacate(shop.source, asFile)) : unpack(upload, shop.source));
  await rm(upload, { force: true });
  await refusePointers(shop);
}
