import { LIMITS, requireWithinLimit } from '../../formats/limits.ts';

/** One tensor as `llama-eval-callback` prints it. */
export interface LoggedTensor {
  name: string;
  type: string;
  /** Null in the log of llama.cpp's PyTorch hook. */
  op: string | null;
  sources: string[];
  /** Fastest axis first. */
  shape: [number, number, number, number];
  /** The printed values by their index in the tensor. Empty where the body is absent or cut short. */
  values: Map<number, number>;
  /** Half the last printed digit. */
  resolution: number;
  sum?: number;
  /** For the shares of all experts, which are no node: the chosen experts, and their shares. */
  spreadFrom?: [LoggedTensor, LoggedTensor];
}

interface ParsedLog {
  tensors: LoggedTensor[];
  /** Every line that belongs to no tensor, without its timestamp. */
  messages: string[];
  /** The back ends that took a tensor from another, without their device's number: Vulkan, CUDA, CPU. */
  backends: Set<string>;
}

/** `common_debug_cb_eval:` today, `ggml_debug:` in older builds and in the PyTorch hook. */
const PREFIX = /(_cb_eval|ggml_debug):/;
const LOG_STAMP = /^(\d+\.\d\d\.\d{3}\.\d{3} )?([DIWE]( |$))?/;
// eslint-disable-next-line no-control-regex
const COLOUR_CODE = /\x1b\[[0-9;]{0,20}[A-Za-z]/g;
const BODY_TOKEN = /[[\]]|\.\.\.|[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan(?:\(\w{0,8}\))?|inf(?:inity)?)/gi;
/** As in CUDA0#inp_embd#0. */
const BACKEND = /[( ]([A-Za-z]+)\d*#[^#{]+#\d/g;
const MAX_HEADER_LENGTH = 1000;
const GAP = '...';

type Nested = (number | typeof GAP | Nested)[];

export function looksLikeTensorLog(text: string): boolean {
  return new RegExp(`${PREFIX.source}.{1,200} = \\(\\w+\\)`).test(text);
}

export function parseLog(text: string, file: string): ParsedLog {
  const log: ParsedLog = { tensors: [], messages: [], backends: new Set() };
  const lines = text.replace(COLOUR_CODE, '').split(/\r\n?|\n/);
  let body: BodyReader | null = null;
  for (const [index, stamped] of lines.entries()) {
    const line = stamped.replace(LOG_STAMP, '').trim();
    const tensor = line.length < MAX_HEADER_LENGTH ? parseHeader(line) : null;
    const last = log.tensors.at(-1);
    if (tensor) {
      requireWithinLimit('tensorCount', log.tensors.push(tensor), `The number of tensors in ${file}`);
      for (const [, backend] of line.matchAll(BACKEND)) log.backends.add(backend);
      body = new BodyReader(tensor);
    } else if (body && /^([[\]]|\.\.\.)/.test(line)) {
      if (!body.read(line)) body = null;
    } else if (last && /^sum\s*=/.test(line)) {
      // A log may stop in the middle of its last number.
      if (index < lines.length - 1 || /\.\d{6}$/.test(line)) {
        last.sum = parseNumber(line.slice(line.indexOf('=') + 1).trim());
      }
    } else if (line !== '') {
      log.messages.push(line);
    }
  }
  return log;
}

function parseHeader(line: string): LoggedTensor | null {
  const start = line.search(PREFIX);
  const parts = start < 0 ? null : /^\w+:(.+?) = \((\w+)\)(.*) = \{(.*)\}$/.exec(line.slice(start));
  if (!parts) return null;
  const [, name, type, call, sizes] = parts;
  const isTorch = sizes.includes('torch.Size');
  const numbers = (sizes.match(/\d+/g) ?? []).map(Number);
  const shape = isTorch ? torchShape(numbers) : numbers;
  if (shape.length !== 4 || shape.some((size) => size > LIMITS.dimension)) return null;
  const open = call.indexOf('(');
  // Each source is followed by its shape in braces, and some names hold empty ones.
  const sources = call
    .slice(open + 1)
    .split(/\{[^{}]+\}/)
    .slice(0, -1)
    .map((source) => withoutBackend(source.replace(/^,? */, '')));
  const op = isTorch ? null : call.slice(0, open).trim();
  return {
    name: name.trim(),
    type,
    op,
    sources,
    shape: shape as LoggedTensor['shape'],
    values: new Map(),
    resolution: 0,
  };
}

/** A back end wraps the name of what it takes from another: CUDA0#inp_embd#0. */
export function withoutBackend(source: string): string {
  return source.replace(/^\w+#|#\d+$/g, '');
}

/** The hook prints the first sequence of [batch, tokens, ...], with the later axes flattened. */
function torchShape(sizes: number[]): number[] {
  if (sizes.length < 2) return [];
  const [tokens, ...rest] = sizes.slice(sizes.length > 2 ? 1 : 0);
  return [rest.reduce((width, size) => width * size, 1), tokens, 1, 1];
}

/** Also C's spellings of NaN and infinity. Undefined for anything else. */
function parseNumber(text: string): number | undefined {
  if (/nan/i.test(text)) return NaN;
  const value = Number(text.replace(/inf(inity)?/i, 'Infinity'));
  return text === '' || Number.isNaN(value) ? undefined : value;
}

/** Collects a body, [planes [rows [values]]], and gives the tensor its values once the body is closed. */
class BodyReader {
  readonly #tensor: LoggedTensor;
  readonly #open: Nested[] = [];

  constructor(tensor: LoggedTensor) {
    this.#tensor = tensor;
  }

  /** Whether more lines are expected. */
  read(line: string): boolean {
    const open = this.#open;
    for (const [token] of line.matchAll(BODY_TOKEN)) {
      if (token === '[') {
        const list: Nested = [];
        open.at(-1)?.push(list);
        if (open.push(list) > 3) return false;
      } else if (token === ']') {
        const closed = open.pop();
        if (open.length > 0) continue;
        if (closed && !this.#place(closed, 2, 0)) this.#tensor.values.clear();
        return false;
      } else if (token === GAP) {
        open.at(-1)?.push(GAP);
      } else {
        open.at(-1)?.push(parseNumber(token) ?? NaN);
        const decimals = /\.(\d+)$/.exec(token)?.[1].length;
        if (decimals) this.#tensor.resolution = Math.max(this.#tensor.resolution, 0.5 / 10 ** decimals);
      }
    }
    return true;
  }

  /** Entries before the gap count from an axis's start, and those after it from its end. False where they do not fit. */
  #place(list: Nested, axis: number, outerIndex: number): boolean {
    const size = this.#tensor.shape[axis];
    const gap = list.indexOf(GAP);
    if (gap < 0 ? list.length !== size : list.length - 1 > size || list.lastIndexOf(GAP) !== gap) return false;
    return list.every((entry, position) => {
      if (entry === GAP) return true;
      const index = outerIndex * size + (gap < 0 || position < gap ? position : size - (list.length - position));
      if (typeof entry !== 'number') return axis > 0 && this.#place(entry, axis - 1, index);
      this.#tensor.values.set(index, entry);
      return axis === 0;
    });
  }
}
