/** A run's output. A process that it leaves in a session may hold it, so no end is waited for. */
import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, readSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";

const PIPE_MAX_BYTES = 1 << 20;

/** What Node calls a pipe is a socket, on which `echo failed > /dev/stderr` does not work. */
function openPipe(): [reader: number, writer: number] {
  const folder = mkdtempSync(`${tmpdir()}/writ-`);
  try {
    const path = `${folder}/output`;
    execFileSync("mkfifo", [path]);
    const reader = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return [reader, openSync(path, constants.O_WRONLY)];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export class Capture {
  /** For the command. */
  readonly writer: number;
  readonly #reader: number;
  readonly #stream: Socket;
  readonly #chunks: Buffer[] = [];

  constructor() {
    [this.#reader, this.writer] = openPipe();
    this.#stream = new Socket({ fd: this.#reader, writable: false }).unref();
    this.#stream.on("data", (chunk: Buffer) => this.#chunks.push(chunk));
  }

  /**
   * Call it once the command has ended. Later output is read and dropped, since a server that the
   * command has left would fail at its next line if the pipe were closed.
   */
  finish(): string {
    const rest = Buffer.allocUnsafe(PIPE_MAX_BYTES);
    try {
      this.#chunks.push(rest.subarray(0, readSync(this.#reader, rest)));
    } catch (problem) {
      if ((problem as NodeJS.ErrnoException).code !== "EAGAIN") throw problem;
    }
    closeSync(this.writer);
    this.#stream.removeAllListeners("data").resume();
    return Buffer.concat(this.#chunks.splice(0)).toString();
  }
}
