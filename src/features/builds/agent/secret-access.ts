import { Failure } from "#core/support/errors";
import { quote } from "#core/support/shell";
import { HERE_DOCUMENT, type Instruction } from "./dockerfile.ts";
import { expand } from "./expand.ts";
import type { Workspace } from "./workspace.ts";

export const SECRET_MOUNTS = "/run/secrets";

const VARIABLES = `${SECRET_MOUNTS}/.variables`;
const LOAD = `. ${VARIABLES};`;
const LOAD_AND_RUN = ["/bin/sh", "-c", `${LOAD} exec "$@"`, "sh"];
/** The instructions whose variables Buildah expands, rather than a shell. */
const EXPANDED = ["ADD", "ARG", "COPY", "ENV", "EXPOSE", "FROM", "LABEL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"];
const KEYWORD_AND_FLAGS = /^\s*RUN(?:(?:\s|[\\`]\s*\n)+--\S+)*/i;

/**
 * How steps get at secrets that no image may have: through mounts. ENV and ARG would both leave a value in the image's
 * history, so variables are a mounted file too, which each step loads first.
 */
export class SecretAccess {
  /** For `buildah build` and `buildah run`. */
  readonly flags: string[];
  readonly #names: string[];

  private constructor(flags: string[], names: string[]) {
    this.flags = flags;
    this.#names = names;
  }

  static async prepare(workspace: Workspace, variables: Record<string, string>): Promise<SecretAccess> {
    const names = new Set(workspace.job.order.source.secrets?.map(({ name }) => name));
    const mounts = [...names].map((name) => `${workspace.volumes.secrets}/${name}:${SECRET_MOUNTS}/${name}`);
    const exports = Object.entries(variables).map(([name, value]) => {
      if (!/^[a-z_]\w*$/i.test(name)) throw new Failure(`${name} comes from a Secret, so its name must suit a shell`);
      workspace.log.keepSecret(value);
      return `export ${name}=${quote(value)}\n`;
    });
    if (exports.length > 0) mounts.push(`${await workspace.write("variables", exports.join(""), 0o644)}:${VARIABLES}`);
    return new SecretAccess(
      mounts.map((mount) => `--volume=${mount}:ro`),
      Object.keys(variables),
    );
  }

  command(words: string[]): string[] {
    return this.#names.length > 0 ? [...LOAD_AND_RUN, ...words] : words;
  }

  /** Throws if an instruction uses a Secret's variable where it would silently be empty. `NAME=$NAME` is harmless. */
  refuseUnloaded(instruction: Instruction): void {
    const { keyword, words, text } = instruction;
    for (const name of this.#names) {
      const expanded = expand(words.join(" "), new Map([[name, "\0"]])).replace(
        new RegExp(`\\b${name}[= ]\0`, "g"),
        "",
      );
      const isUnloaded = keyword === "RUN" && this.instruction(instruction) === text;
      if (EXPANDED.includes(keyword) ? expanded.includes("\0") : isUnloaded && text.includes(name)) {
        throw new Failure(`${name} comes from a Secret, so only a RUN in a shell can read it, and not: ${text}`);
      }
    }
  }

  /** The text of an instruction, which loads the variables if it is a RUN. */
  instruction({ keyword, words, isList, text }: Instruction): string {
    if (keyword !== "RUN" || this.#names.length === 0) return text;
    const [head = ""] = text.match(KEYWORD_AND_FLAGS) ?? [];
    const rest = text.slice(head.length);
    if (isList) return head + rest.replace("[", () => `${JSON.stringify(LOAD_AND_RUN).slice(0, -1)}, `);
    const isScript = words.length === 1 && HERE_DOCUMENT.test(words[0] ?? "");
    if (!isScript) return `${head} ${LOAD}${rest}`;
    return head + rest.replace(/^.*\n(?!#!)|^.*\n#!.*\b(ba|da|a)?sh\b.*\n/, (start) => `${start}${LOAD}\n`);
  }
}
