import type { Observations } from "../observations.ts";

const OPENSHIFT = /\boc (?:get|describe|logs|rollout|new-app|status|adm)\b|openshift|Deployment ?Config/i;
const REFERENCE =
  /(?<![\w./:@-])(?:[a-z\d-]{1,63}(?:\.[a-z\d-]{1,63}){1,8}|localhost|[a-z\d-]{1,63}(?=:\d))(?::\d{1,5})?\/[a-z\d._/-]{1,255}(?::\w[\w.-]{0,127})?(?:@sha256:[\da-f]{64})?/g;
const PULL_SECRET = /imagePullSecrets["'}: [{-]{1,12}name"?: ?"?([a-z\d.-]{1,253})/;
const TAG_LIST = /(?:"name": ?"([^"]{1,255})", ?)?"?(?:Repo)?[Tt]ags"?: ?\[([^\]]{1,8000})/;
/** A row of `docker images`, or of `oc get imagestreams`. */
const TAG_ROW =
  /(?<!\S)(\S{1,255}) (\w[\w.,-]{0,400}) (?:[\da-f]{12,13} |(?:\+ \d{1,4} more\S{0,3} )?(?:\d{1,3}|About an?) \w{3,7} ago)/g;

/** Notes the images, tags and pull secrets that a statement mentions in passing. */
export function noteHints(text: string, observed: Observations): void {
  if (OPENSHIFT.test(text)) observed.addHint({ is: "openshift" });
  for (const [image] of text.matchAll(REFERENCE))
    observed.addHint({ is: "mentioned", image: image.replace(/\.$/, "") });
  const name = PULL_SECRET.exec(text)?.[1];
  if (name) observed.addHint({ is: "pull secret", name });
  const [, repository, list = ""] = TAG_LIST.exec(text) ?? [];
  for (const [tag] of list.matchAll(/\w[\w.-]{0,127}/g)) observed.addHint({ is: "tag", tag, repository });
  if (!/ ago\b|IMAGE ID/.test(text)) return;
  for (const [, repository, tags = ""] of text.matchAll(TAG_ROW)) {
    for (const tag of tags.split(",")) observed.addHint({ is: "tag", tag, repository });
  }
}
