// Keeps a burst of changes from becoming a burst of work.

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Gives a function that asks for `work` to be done. It is done at once, or once more after the
 * current round and a rest. The rest grows with the round, so a busy server gets room.
 * @param {() => unknown} work must not fail
 * @param {number} restMs
 */
export function paced(work, restMs) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    try {
      while (wanted) {
        wanted = false;
        const started = performance.now();
        await work();
        await pause(Math.max(restMs, performance.now() - started));
      }
    } finally {
      busy = false;
    }
  };
}
