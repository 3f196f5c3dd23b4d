/** One line of the table. */
export interface Measurement {
  work: string;
  /** Figures with their units. */
  ours: string;
  peer?: string;
  /** Ours over the peer's. */
  ratio?: number;
  peakMegabytes?: number;
  /** What the run left in a new data folder. */
  keptMegabytes?: number;
  /** Absent where the line is only for the record. */
  target?: { atMost?: number; atLeast?: number; underMegabytes?: number; keepsUnderMegabytes?: number };
}

export interface Bench {
  /** A small published model, as `faultline` takes it. */
  model: string;
  /** For history and traces; removed afterwards. */
  folder: string;
  /** Where generated files are kept. */
  cache: string;
  /** For a trial: the most layers that a generated model has, and the most tokens that a prompt has. */
  layers?: number;
  tokens?: number;
  repeats: number;
}

export interface Timing extends Pick<Measurement, 'peakMegabytes' | 'keptMegabytes'> {
  seconds: number;
}

export type Row = (bench: Bench) => AsyncGenerator<Measurement>;

/** A row throws this where a peer or an adapter is missing. */
export class Skipped extends Error {}

export function requireTool(variable: 'FAULTLINE_PYTHON' | 'FAULTLINE_LLAMA_CPP'): string {
  const value = process.env[variable];
  if (!value) throw new Skipped(`${variable} is not set`);
  return value;
}

export function tokensOf({ tokens = Infinity }: Bench, wanted: number) {
  return Math.min(tokens, wanted);
}

export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function formatSeconds(seconds: number) {
  return `${Number(seconds.toPrecision(3))} s`;
}

export function alone(
  work: string,
  { seconds, peakMegabytes, keptMegabytes }: Timing,
  target?: Measurement['target'],
): Measurement {
  return { work, ours: formatSeconds(seconds), peakMegabytes, keptMegabytes, target };
}

export function beside(
  work: string,
  ours: Timing,
  peerName: string,
  peer: Timing,
  target?: Measurement['target'],
): Measurement {
  const figures = { peer: `${peerName}: ${formatSeconds(peer.seconds)}`, ratio: ours.seconds / peer.seconds };
  return { ...alone(work, ours, target), ...figures };
}
