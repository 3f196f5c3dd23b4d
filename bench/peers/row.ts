/** One line of the table. */
export interface Measurement {
  work: string;
  /** Figures with their units. */
  ours: string;
  peer: string;
  /** Ours over the peer's. */
  ratio: number;
  peakMegabytes?: number;
  /** Absent where the line is only for the record. */
  target?: { atMost?: number; atLeast?: number; underMegabytes?: number };
}

export interface Bench {
  /** A small published model, as `faultline` takes it. */
  model: string;
  /** For history and traces; removed afterwards. */
  folder: string;
  /** Where generated models are kept. */
  cache: string;
  /** The most layers that a generated model has. Default: all of its shape's. */
  layers?: number;
  repeats: number;
}

export type Row = (bench: Bench) => AsyncGenerator<Measurement>;

/** A row throws this where a peer or an adapter is missing. */
export class Skipped extends Error {}

export function requireTool(variable: 'FAULTLINE_PYTHON' | 'FAULTLINE_LLAMA_CPP'): string {
  const value = process.env[variable];
  if (!value) throw new Skipped(`${variable} is not set`);
  return value;
}

export function median(values: number[]) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function formatSeconds(seconds: number) {
  return `${seconds.toPrecision(3)} s`;
}
