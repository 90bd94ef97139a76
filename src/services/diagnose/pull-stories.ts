import { isImageCause, REFUSALS } from "./finding.ts";
import { baseName, completed, imageKey, isSameImage, isShortName } from "./image-names.ts";
import type { Fault, Ledger, Story } from "./ledger.ts";
import { mayBeSame } from "./past.ts";
import { HOMES, SANDBOX_REPOSITORY } from "./rules/facts.ts";

interface Context {
  stories: Story[];
  /** Warnings of pull secrets that do not exist. */
  secrets: Fault[];
  ledger: Ledger;
}

/** A story about an image, in the light of the rest of the input: whose image it is, and why the registry said no. */
export function inContext(plain: Story, { stories, secrets, ledger }: Context): Story {
  if (plain.roots[0].stage !== "pull" && !isImageCause(plain.cause)) return plain;
  const faults = [...plain.roots, ...plain.symptoms];
  const story = { ...plain, image: spellingOf(faults, ledger) };
  if (isOfTheSandbox(story, faults, stories)) return { ...story, cause: "sandbox-image" };

  const secret = secrets.find((one) => faults.some(({ object }) => mayBeSame(object, one.object)));
  if (secret && (REFUSALS.includes(story.cause) || story.cause === "unknown")) {
    const likely = story.cause === "unknown";
    return { ...story, cause: secret.cause, says: secret.says, likely, roots: [secret], symptoms: faults };
  }
  if (wasSentToLocalhost(story)) {
    const says = "the name has no registry, so the runtime took it for one at localhost";
    return { ...story, cause: "short-name-resolution", says, likely: true };
  }
  const wasTurnedAway = REFUSALS.includes(story.cause) || story.cause === "tag-not-found";
  return (wasTurnedAway && asStrayShortName(story, ledger)) || story;
}

/** The image as the pod asked for it. Runtimes complete a name, and some errors have none. */
function spellingOf(faults: Fault[], ledger: Ledger): string | undefined {
  const quotedAfter = (words: string) => faults.find(({ text, image }) => image && text.includes(words))?.image;
  const byKubelet = quotedAfter('Back-off pulling image "') ?? quotedAfter('Failed to pull image "');
  if (byKubelet) return byKubelet;
  const asked = ledger
    .hints("asked")
    .filter(({ object }) => faults.some((fault) => mayBeSame(fault.object, object)))
    .map(({ image }) => image);
  const named = faults.find(({ image }) => image)?.image ?? faults.find(({ nearImage }) => nearImage)?.nearImage;
  if (named) {
    const exact = asked.findLast((image) => imageKey(image) === imageKey(named));
    return exact ?? asked.findLast((image) => isSameImage(image, named)) ?? named;
  }
  const tagged = ledger
    .hints("mentioned")
    .flatMap(({ image }) => (completed(image)?.tag || image.includes("@") ? image : []));
  const candidates = asked.length > 0 || faults[0]?.cause === "unknown" ? asked : tagged;
  return new Set(candidates.map(imageKey)).size === 1 ? candidates[0] : undefined;
}

function isOfTheSandbox({ cause, image }: Story, faults: Fault[], stories: Story[]): boolean {
  if (faults.some(({ sandbox }) => sandbox)) return true;
  if (!image || !SANDBOX_REPOSITORY.test(baseName(image))) return false;
  // The name alone misleads when a pod runs that image as its own, or an installer fails to pull all its images.
  const isPodsOwn = faults.some(({ text }) => /Failed to pull image "[^"]{1,400}": (?:rpc error|failed to)/.test(text));
  return !isPodsOwn && stories.filter((story) => story.cause === cause && story.image).length < 2;
}

/** Podman and CRI-O file an image that was built or loaded on the node under `localhost/`, where no registry listens. */
function wasSentToLocalhost({ cause, image, roots }: Story): boolean {
  const isOnlyThere = ({ text }: Fault) =>
    text.includes("docker://localhost/") && !/docker:\/\/(?!localhost\/)/.test(text);
  return cause !== "short-name-resolution" && !!image && isShortName(image) && roots.every(isOnlyThere);
}

function asStrayShortName(story: Story, ledger: Ledger): Story | undefined {
  const { image, roots } = story;
  const path = image && isShortName(image) && completed(image)?.path.replace(/^library\//, "");
  if (!path) return undefined;
  const attempts = roots.flatMap(({ text }) => [...text.matchAll(ATTEMPT)].map(([, registry = ""]) => registry));
  const tried = attempts.length === 0 ? ["docker.io"] : attempts.map((one) => (isDockerHub(one) ? "docker.io" : one));
  const known = HOMES.filter(({ paths }) => paths.test(path)).map(({ registry }) => `${registry}/${path}`);
  const elsewhere = [...ledger.hints("mentioned").map((hint) => hint.image), ...known].find((other) => {
    const { registry = "docker.io", path: otherPath = "" } = completed(other) ?? {};
    const isAnother =
      !tried.includes(isDockerHub(registry) ? "docker.io" : registry) && !/^git(?:hub|lab)\.com$/.test(registry);
    return isAnother && `/${otherPath}`.endsWith(`/${path}`);
  });
  // A site's own registry, searched first, may well be the right one. Red Hat's holds only Red Hat's images.
  const isMisled = tried.every((registry) => /redhat\.(?:com|io)$/.test(registry)) && known.length === 0;
  if (!elsewhere && !(isMisled && story.cause !== "tag-not-found")) return undefined;
  const says = `the name has no registry, so the node looked at ${tried[0]}, and the image is elsewhere`;
  return { ...story, cause: "short-name-resolution", says, likely: true, elsewhere };
}

/** How runtimes tell where they looked for an image. */
const ATTEMPT =
  /(?:Trying to pull (?:repository )?|\bin (?:repository )?|https:\/\/|reference "|manifest for )([\w-]{1,63}(?:\.[\w-]{1,63}){1,8}(?::\d{1,5})?)\//g;

function isDockerHub(registry: string): boolean {
  return /(?:^|\.)docker\.(?:io|com)$/.test(registry);
}
