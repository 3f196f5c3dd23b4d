// A report as plain data. Every string in it is text: each writer escapes it for its own format.

export interface PlotPoint {
  label: string;
  error: number;
  allowance: number;
  isWrong: boolean;
}

export type ReportBlock =
  | { kind: 'heading'; text: string }
  | { kind: 'text'; text: string }
  | { kind: 'code'; text: string; language?: 'diff' | 'json' | 'sh' }
  | { kind: 'list'; items: string[] }
  | { kind: 'facts'; facts: [name: string, value: string][] }
  /** `marked` is the index of the row that matters most. */
  | { kind: 'table'; columns: string[]; rows: string[][]; marked?: number }
  | { kind: 'plot'; title: string; points: PlotPoint[] };

export interface Section {
  title: string;
  blocks: ReportBlock[];
}

export interface ReportDocument {
  title: string;
  subtitle: string;
  sections: Section[];
}

export const REPORT_FORMATS = {
  markdown: '.md',
  html: '.html',
  pdf: '.pdf',
  json: '.json',
  bundle: '.faultline',
} as const;
export type ReportFormat = keyof typeof REPORT_FORMATS;

export interface ReportTarget {
  path: string;
  /** Whether the user has asked for the file at this very path to be replaced. */
  overwrite?: boolean;
}

// Each of these gives no block for no content, so that a report has no empty parts.

type Maybe<T> = T | null | undefined | false;

export function text(content: Maybe<string>): ReportBlock[] {
  return content ? [{ kind: 'text', text: content }] : [];
}

export function code(content: Maybe<string>, language?: 'diff' | 'json' | 'sh'): ReportBlock[] {
  return content && content.trim() ? [{ kind: 'code', text: content.trimEnd(), language }] : [];
}

export function list(items: readonly string[]): ReportBlock[] {
  return items.length > 0 ? [{ kind: 'list', items: [...items] }] : [];
}

export function facts(values: Record<string, Maybe<string | number>>): ReportBlock[] {
  const known = Object.entries(values).filter(([, value]) => value === 0 || Boolean(value));
  return known.length > 0 ? [{ kind: 'facts', facts: known.map(([name, value]) => [name, String(value)]) }] : [];
}

export function table(columns: string[], rows: string[][], marked?: number | null): ReportBlock[] {
  return rows.length > 0 ? [{ kind: 'table', columns, rows, marked: marked ?? undefined }] : [];
}

export function headed(heading: string, ...parts: ReportBlock[][]): ReportBlock[] {
  const blocks = parts.flat();
  return blocks.length > 0 ? [{ kind: 'heading', text: heading }, ...blocks] : [];
}

export function section(title: string, ...parts: ReportBlock[][]): Section[] {
  const blocks = parts.flat();
  return blocks.length > 0 ? [{ title, blocks }] : [];
}

/** A long table cut to the rows around its marked one, with a line that says so. */
export function tableAround(columns: string[], rows: string[][], marked: number | null, most: number): ReportBlock[] {
  if (rows.length <= most) return table(columns, rows, marked);
  const start = Math.max(0, Math.min((marked ?? 0) - Math.floor(most / 2), rows.length - most));
  const shown = table(columns, rows.slice(start, start + most), marked === null ? null : marked - start);
  return [...shown, ...text(`Rows ${start + 1} to ${start + most} of ${rows.length}.`)];
}

/** Undefined where the path's ending names no format. */
export function formatByEnding(path: string): ReportFormat | undefined {
  const formats = Object.keys(REPORT_FORMATS) as ReportFormat[];
  return formats.find((format) => path.toLowerCase().endsWith(REPORT_FORMATS[format]));
}
