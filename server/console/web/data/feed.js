// The newest audit records that a filter matches, kept current by fetching only what is new.
import { paced } from "../kit/pace.js";
import { get } from "./api.js";
import { watch } from "./model.js";

/** The server looks at only so many records for a page, so a rare word takes many. */
const MAX_REQUESTS = 25;

/** @typedef {{ records: AuditRecord[], next: number | null, last: number }} Page */

/**
 * @param {Query} query
 * @param {number} wanted
 * @param {number | null} after
 * @param {() => boolean} isWanted false once the filter has changed
 */
async function fetchBack(query, wanted, after, isWanted) {
  /** @type {Page} */
  const found = { records: [], next: after, last: 0 };
  for (let requests = 0; requests < MAX_REQUESTS && isWanted(); requests++) {
    const limit = wanted - found.records.length;
    /** @type {Page} */
    const page = await get("audit", { ...query, order: "newest", limit, after: found.next });
    found.records.push(...page.records);
    found.next = page.next;
    found.last ||= page.last;
    if (!page.next || found.records.length >= wanted) break;
  }
  return found;
}

/**
 * @param {{ filter(): Query, size: number, show(page: Page): void, fail(error: unknown): void }} reader
 * @param {AbortSignal} signal
 */
export function auditFeed({ filter, size, show, fail }, signal) {
  /** @type {Page | null} */
  let held = null;
  let pages = 1;
  let generation = 0;
  let failed = false;

  /** @param {Page} page @returns {Promise<Page | null>} null if too much has happened since */
  async function withNewer(page) {
    const query = filter();
    /** @type {Page & { first: number }} */
    const newer = await get("audit", { ...query, limit: size, after: page.last });
    if (newer.next) return null;
    const all = [...newer.records.reverse(), ...page.records].filter(
      ({ at, sequence }) => at >= Number(query.since ?? 0) && sequence >= newer.first,
    );
    const records = all.slice(0, pages * size);
    const next = records.length < all.length ? records[records.length - 1].sequence : page.next;
    return { records, next, last: newer.last };
  }

  let wantsOlder = false;
  const update = paced(async () => {
    const mine = generation;
    const isWanted = () => mine === generation && !signal.aborted;
    try {
      const page =
        (held && (await withNewer(held))) ?? (await fetchBack(filter(), size, null, isWanted));
      if (wantsOlder && page.next && isWanted()) {
        const older = await fetchBack(filter(), size, page.next, isWanted);
        Object.assign(page, { records: [...page.records, ...older.records], next: older.next });
        if (isWanted()) [pages, wantsOlder] = [pages + 1, false];
      }
      failed = false;
      if (isWanted()) show((held = page));
    } catch (error) {
      failed = true;
      if (isWanted()) fail(error);
    }
  }, 300);

  watch("audit", signal, update);
  // A period moves on without any record, and a request that failed is tried again.
  watch("model", signal, () => (failed || filter().since) && update());
  return {
    /** For when the filter has changed. */
    restart() {
      [held, pages, wantsOlder] = [null, 1, false];
      generation++;
      update();
    },
    older() {
      wantsOlder = true;
      update();
    },
  };
}
