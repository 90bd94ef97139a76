import type { ServerResponse } from "node:http";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";

/** How a registry can fail to say whether it has a repository. */
export const FAULTS = {
  outage: (response: ServerResponse) => response.writeHead(500).end(),
  "a dropped connection": (response: ServerResponse) => response.destroy().end(),
  "a 401": (response: ServerResponse) => response.writeHead(401, { "www-authenticate": "Basic" }).end(),
  "a proxy's 404": (response: ServerResponse) => response.writeHead(404).end("<h1>Not Found</h1>"),
};

/** Someone else's registry, which denies having a repository as the specification says. */
export class SearchedRegistry {
  readonly mock: MockRegistry;
  fault: keyof typeof FAULTS | undefined;
  /** As `user:password`. Without it, anyone may pull. */
  login: string | undefined;
  /** The path of every request so far. */
  readonly requests: string[] = [];

  private constructor(mock: MockRegistry) {
    this.mock = mock;
    mock.intercept = ({ url = "", headers }, response) => {
      this.requests.push(url);
      const repository = url.match(/^(.*\/)tags\/list/)?.[1];
      if (this.fault) FAULTS[this.fault](response);
      else if (this.login && headers.authorization !== `Basic ${btoa(this.login)}`) FAULTS["a 401"](response);
      else if (repository && ![...mock.content.keys()].some((path) => path.startsWith(repository))) {
        response.writeHead(404).end(JSON.stringify({ errors: [{ code: "NAME_UNKNOWN" }] }));
      }
    };
  }

  static async start(): Promise<SearchedRegistry> {
    return new SearchedRegistry(await MockRegistry.start());
  }
}
