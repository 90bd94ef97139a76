import { readFileSync } from "node:fs";
import { IMAGE, PULL_ERRORS } from "./pull-errors.ts";

/** A sample input, with the finding that it must give. */
export interface Paste {
  title: string;
  cause: string;
  image: string | null;
  text: string;
}

export const PASTES: Paste[] = readFileSync(new URL("pastes.txt", import.meta.url), "utf8")
  .split(/^=== /m)
  .slice(1)
  .map((part) => {
    const [heading = "", ...lines] = part.split("\n");
    const [title = "", cause = "", image = "-"] = heading.split(" | ");
    return { title, cause, image: image === "-" ? null : image, text: lines.join("\n") };
  });

export function paste(title: string): string {
  const found = PASTES.find((one) => one.title === title);
  if (!found) throw new Error(`no paste is called "${title}"`);
  return found.text;
}

/** The places where a runtime's error reaches a person. */
const SETTINGS: Record<string, (error: string) => string> = {
  describe: (error) => `Events:
  Type     Reason   Age               From     Message
  Normal   Pulling  1m (x4 over 3m)   kubelet  Pulling image "${IMAGE}"
  Warning  Failed   1m (x4 over 3m)   kubelet  Failed to pull image "${IMAGE}": rpc error: code = Unknown desc = ${error}
  Warning  Failed   1m (x4 over 3m)   kubelet  Error: ErrImagePull
  Normal   BackOff  9s (x11 over 3m)  kubelet  Back-off pulling image "${IMAGE}"
`,
  journal: (error) =>
    `Jan 05 10:00:01 n1 kubelet[7]: E0105 10:00:01.000001 7 log.go:32] "PullImage from image service failed" err=${JSON.stringify(error)} image="${IMAGE}"\n`,
  crictl: (error) =>
    `$ sudo crictl pull ${IMAGE}\nFATA[0001] pulling image: rpc error: code = Unknown desc = ${error}\n`,
  status: (error) => `Containers:
  web:
    Image:     ${IMAGE}
    State:     Waiting
      Reason:  ErrImagePull
      Message: rpc error: code = Unknown desc = ${error}
`,
};

/** Every error of a pull in every setting. */
export const FAILED_PULLS: Paste[] = Object.entries(PULL_ERRORS).flatMap(([cause, errors]) =>
  errors.flatMap((error) =>
    Object.entries(SETTINGS).map(([setting, put]) => ({
      title: `${setting}: ${error.slice(-70)}`,
      cause,
      image: IMAGE,
      text: put(error),
    })),
  ),
);
