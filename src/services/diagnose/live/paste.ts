import { workerTask } from "#runtime/api/worker/task";
import { diagnoseText } from "../index.ts";

export { diagnoseText };

/** Always in a thread, since the time that a text takes depends on more than its length. */
export const diagnosisTask = workerTask(import.meta.url, diagnoseText);
