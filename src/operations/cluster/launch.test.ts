import { expect, onTestFinished, test } from "vitest";
import { parseConfig } from "#runtime/config/config";
import { publishPorts } from "./launch.ts";
import { defaultSettings } from "./settings.ts";

async function publish(config: string, ports = { api: 0, berth: 0, http: 0, https: 0 }) {
  const listeners = await publishPorts({ ...(await defaultSettings()), ports, config: parseConfig(config, "c.yaml") });
  onTestFinished(() => {
    for (const listener of Object.values(listeners)) listener.close();
  });
  return listeners;
}

test("a port that is taken gives way to a free one, unless the configuration asks for it", async () => {
  const { port } = (await publish("")).http;
  const stored = { api: 0, berth: 0, http: port, https: 0 };
  expect((await publish("", stored)).http.port).not.toBe(port);
  await expect(publish(`router: {ports: {https: ${port}}}`)).rejects.toThrow(`port ${port} of 127.0.0.1: it is in use`);
});

test.skipIf(process.platform !== "linux")("the router keeps its port, on its own address", async () => {
  const { port } = (await publish("")).http;
  const stored = { api: 0, berth: 0, http: port, https: 0 };
  expect((await publish("router: {bind: 127.0.0.2}", stored)).http.port).toBe(port);
});
