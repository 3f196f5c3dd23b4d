import type { Progress } from '../../core/task.ts';
import { formatBytes } from '../../core/wording.ts';

const UNIT_BYTES: Record<string, number> = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };
const BEGUN = /^Downloading (\S+) \(([\d.]+)([KMG]iB)\)/;
/** Older versions of uv say "Downloading" here too. */
const ENDED = /^\s+Download(?:ed|ing) (\S+)$/;

/** Reads uv's lines in turn. It tells only when each large download begins and ends. */
export function installProgress(): (line: string) => Progress | undefined {
  const pending = new Map<string, number>();
  let [done, total] = [0, 0];
  return (line) => {
    const [begun, ended] = [BEGUN.exec(line), ENDED.exec(line)];
    if (begun) {
      const [, name, count, unit] = begun;
      const bytes = Number(count) * UNIT_BYTES[unit];
      pending.set(name, bytes);
      total += bytes;
    } else if (ended) {
      done += pending.get(ended[1]) ?? 0;
      pending.delete(ended[1]);
    } else {
      return undefined;
    }
    const largest = [...pending].sort(([, one], [, other]) => other - one).at(0);
    if (!largest) return { label: 'Installing the packages' };
    return { label: `Downloading ${largest[0]} (${formatBytes(largest[1])})`, done, total, unit: 'bytes' };
  };
}
