/** Tells the user, a line at a time, what slow work is doing. */
export type Progress = (line: string) => void;
