const WIDTH = 30;

/** On a terminal, one line that is redrawn. Elsewhere, a line for each tenth of the way. */
export class ProgressBar {
  #tenthsShown = 0;

  show(fraction: number, text: string): void {
    const share = Math.min(fraction, 1);
    const filled = Math.floor(share * WIDTH);
    const line = `[${"#".repeat(filled).padEnd(WIDTH, ".")}] ${String(Math.floor(share * 100)).padStart(3)}% ${text}`;
    const tenths = Math.floor(share * 10);
    if (process.stderr.isTTY) process.stderr.write(`\r${line}\x1b[K`);
    else if (tenths > this.#tenthsShown) process.stderr.write(`${line}\n`);
    this.#tenthsShown = tenths;
  }

  end(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
