// The server's events. EventSource cannot send a header, so they are read from a fetch.
import { request } from "./api.js";

/** @param {ReadableStream<BufferSource>} body */
async function* records(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (partial + chunk.value).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines)
      if (line.startsWith("data:"))
        yield /** @type {AuditRecord} */ (JSON.parse(line.slice("data:".length)));
  }
}

/** Gives every audit record that is written from the moment when it returns. */
export async function openEvents() {
  const { body } = await request("GET", "events");
  return records(body ?? new ReadableStream());
}
