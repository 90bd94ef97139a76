// Prints the last line of a CI run, from Vitest's JSON report and the exit codes of the tests and of each check.
import { readFileSync } from "node:fs";

const [report, testsCode, ...checkCodes] = process.argv.slice(2);
const { numTotalTests = 0, numPassedTests = 0 } = JSON.parse(readFileSync(report, "utf8") || "{}");

// A skipped test counts as failed, and so does a run that broke outside any test.
const failedTests = Math.max(numTotalTests - numPassedTests, testsCode === "0" ? 0 : 1);
const failedChecks = checkCodes.filter((code) => code !== "0").length;
const failed = failedTests + failedChecks;

console.log(`${numPassedTests + checkCodes.length - failedChecks} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;
