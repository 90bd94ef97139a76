import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { onLeader } from "#runtime/controller/leader";
import type { Pruning } from "#services/registry/pruning";
import type { PullThrough } from "#services/registry/pull-through";
import { imageResource } from "./images.ts";
import { type StreamObjects, streamResource } from "./imagestreams.ts";
import { startImportController } from "./imports/controller.ts";
import { startCopier } from "./imports/copier.ts";
import type { ImportNames } from "./imports/errand.ts";
import { Importer, type ImportSettings } from "./imports/importer.ts";
import { importResource } from "./imports/resource.ts";
import { streamImageResource } from "./isimages.ts";
import { StreamTags, tagResource } from "./istags.ts";
import { imageTagResource } from "./itags.ts";
import { layersEndpoint } from "./layers.ts";
import { mappingResource } from "./mappings.ts";
import { streamStatus } from "./pruning.ts";

/** Starts importing and copying, and gives the resources of image.openshift.io. */
export function startImageApi(
  context: Context,
  streams: StreamObjects,
  pullThrough: PullThrough,
  pruning: Pruning,
  names: ImportNames,
  settings: ImportSettings,
): Resource[] {
  const importer = new Importer(context, pullThrough.outside, names, settings);
  onLeader(context, (context) => {
    startImportController(context, importer);
    startCopier(context, pullThrough);
  });
  return [
    imageResource(context, pruning),
    {
      ...streamResource(streams),
      subresources: { layers: layersEndpoint(context), status: streamStatus(context, streams) },
    },
    streamImageResource(context),
    importResource(context, importer),
    mappingResource(context, importer),
    tagResource(new StreamTags(context, streams)),
    imageTagResource(context, streams),
  ];
}
