/** The HTTP API, for the calls that must not cost a process each. */
import http from "node:http";
import https from "node:https";
import { urlToHttpOptions } from "node:url";

import { WritError } from "./errors.js";
import { call } from "./program.js";

const TIMEOUT_MS = 60_000; // longer than the server holds a request that waits

/** What `writ whoami --connection` prints. */
interface Settings {
  id: string;
  server: string;
  ca: string | null;
  check: object;
}

interface Link extends Settings {
  agent: http.Agent;
  place: http.RequestOptions;
}

function linkOf(settings: Settings): Link {
  const { server, ca } = settings;
  const options = { keepAlive: true, timeout: TIMEOUT_MS };
  if (server.startsWith("unix:")) {
    const place = { socketPath: server.slice("unix:".length) };
    return { ...settings, place, agent: new http.Agent(options) };
  }
  const { protocol, hostname, port } = urlToHttpOptions(new URL(server));
  const agent =
    protocol === "http:"
      ? new http.Agent(options)
      : new https.Agent({ ...options, ca: ca ?? undefined, rejectUnauthorized: true });
  return { ...settings, place: { protocol, hostname, port }, agent };
}

export class Client {
  #link?: Promise<Link>;

  /** `signal` ends the requests that wait. */
  constructor(
    private readonly token: () => string,
    private readonly signal?: AbortSignal,
  ) {}

  settings(): Promise<Link> {
    return (this.#link ??= call<Settings>(this.token(), "whoami", "--connection").then(
      linkOf,
      (problem) => {
        this.#link = undefined;
        throw problem;
      },
    ));
  }

  /** After a broken connection it asks `writ` for a server again, and tries once more. */
  async request<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    for (let isLast = false; ; isLast = true) {
      const link = this.settings();
      try {
        return await this.#exchange(await link, method, path, body);
      } catch (problem) {
        if (problem instanceof WritError || this.signal?.aborted) throw problem;
        if (isLast) throw new WritError("unreachable", `the server does not answer: ${problem}`);
        if (this.#link === link) this.#link = undefined;
      }
    }
  }

  #exchange<Reply>(link: Link, method: string, path: string, body?: object): Promise<Reply> {
    const headers = { authorization: `Bearer ${this.token()}`, "content-type": "application/json" };
    const options = { agent: link.agent, method, path, headers, signal: this.signal };
    return new Promise((resolve, reject) => {
      const request = http.request(Object.assign(options, link.place), (reply) => {
        let text = "";
        reply.setEncoding("utf8").on("error", reject);
        reply.on("data", (chunk) => (text += chunk));
        reply.on("end", () => {
          try {
            const document = JSON.parse(text);
            if ((reply.statusCode as number) < 300) resolve(document);
            else reject(new WritError(document.code, document.detail));
          } catch (problem) {
            reject(problem);
          }
        });
      });
      request.on("error", reject).on("timeout", () => request.destroy(new Error("timed out")));
      request.end(body && JSON.stringify(body));
    });
  }

  async close(): Promise<void> {
    const link = this.#link;
    this.#link = undefined;
    (await link?.catch(() => undefined))?.agent.destroy();
  }
}
