import { expect, test } from "vitest";
import { pageOf } from "./paging.ts";
import { EVERYTHING } from "./selectors.ts";

test("paging gets past a name with slashes, such as a grant to a user of an OpenID provider", () => {
  const names = ["shop:edit:User:https://id.test#ada", "shop:edit:User:https://id.test#bob"];
  const objects = names.map((name) => ({ metadata: { name } }));
  const first = pageOf(objects, "1", { selector: EVERYTHING, limit: 1 });
  const second = pageOf(objects, "1", { selector: EVERYTHING, limit: 1, continue: first.metadata.continue });
  expect(second).toEqual({ metadata: { resourceVersion: "1" }, items: [objects[1]] });
});
