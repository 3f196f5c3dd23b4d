/** Bytes [start, end) of a tensor. */
export interface ZeroRun {
  start: number;
  end: number;
}

/** A disk page: the least that a failed download or a crashed file system leaves unwritten. */
export const SHORTEST_RUN = 4096;

/** Any run of SHORTEST_RUN bytes holds one of these probes, so intact data is skipped almost unread. */
const PROBE_STRIDE = SHORTEST_RUN / 2;

/**
 * Appends the long runs in `bytes`, which begin at byte `offset` of their tensor, and any run at either end, which
 * may go on in the bytes beside these.
 */
export function findZeroRuns(bytes: Uint8Array, offset: number, runs: ZeroRun[]): void {
  const last = bytes.length - 1;
  for (let probe = 0; probe <= last;) {
    let end = probe;
    if (bytes[probe] === 0) {
      let start = probe;
      while (start > 0 && bytes[start - 1] === 0) start--;
      while (end <= last && bytes[end] === 0) end++;
      const isAtEdge = start === 0 || end > last;
      if (isAtEdge || end - start >= SHORTEST_RUN) appendRun(runs, { start: offset + start, end: offset + end });
    }
    probe = end >= last ? bytes.length : Math.min(last, end + PROBE_STRIDE);
  }
}

/** Joins the runs of a tensor's parts, and keeps the long ones. */
export function longRuns(runs: readonly ZeroRun[]): ZeroRun[] {
  const joined: ZeroRun[] = [];
  for (const run of runs.toSorted((a, b) => a.start - b.start)) appendRun(joined, { ...run });
  return joined.filter(({ start, end }) => end - start >= SHORTEST_RUN);
}

function appendRun(runs: ZeroRun[], run: ZeroRun): void {
  const previous = runs.at(-1);
  if (previous?.end === run.start) previous.end = run.end;
  else runs.push(run);
}
