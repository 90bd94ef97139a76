import { expect, onTestFinished, test } from "vitest";
import { PROJECT_LABEL } from "#core/images/projects";
import { resourceType } from "#core/kinds/objects";
import { Store } from "#core/store/store";
import { namespaceTable } from "./namespaces.ts";
import { systemCall } from "./resource.ts";
import { StoredObjects } from "./stored-objects.ts";

const Widgets = resourceType("example.com/v1", "Widget", "widgets", "namespaced");

test("an object whose project is replaced while it is validated does not fall to the new project", async () => {
  const store = await Store.open(":memory:");
  onTestFinished(() => store.close());
  const labels = { [PROJECT_LABEL]: "true" };
  const putProject = (uid) => store.write((tx) => namespaceTable.put(tx, { metadata: { name: "shop", uid, labels } }));
  const findNamespace = (name) => namespaceTable.get(store.db, { name });
  const prepare = (sent) => putProject("second").then(() => sent);
  const widgets = new StoredObjects(Widgets, { store, findNamespace }, { prepare });
  const create = () => widgets.create(systemCall({ namespace: "shop" }), { metadata: { name: "one" } });
  await putProject("first");

  await expect(create()).rejects.toMatchObject({ reason: "NotFound" });
  await expect(create()).resolves.toMatchObject({ metadata: { name: "one" } });
});
