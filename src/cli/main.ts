import { Command } from "commander";
import { VERSION } from "../support/version.ts";
import { run } from "./run.ts";

const program = new Command("berth")
  .description("An OpenShift-compatible application platform on real Kubernetes.")
  .version(VERSION)
  .enablePositionalOptions();

await run(program, process.argv.slice(2));
