// Reads a pickle as data. Where Python would import a name and call it, this only notes the name and the arguments.

import { dataViewOf } from '../byte-source.ts';

/** A class or function, by its dotted name. */
export class PythonName {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/** What a call would have made, or with no `maker`, a dict. A tuple, list or set is an array. */
export class PythonObject {
  readonly maker: string | null;
  readonly args: unknown[];
  readonly items = new Map<unknown, unknown>();
  readonly appended: unknown[] = [];
  state: unknown;

  constructor(maker: string | null, args: unknown[] = []) {
    this.maker = maker;
    this.args = args;
  }
}

/** The `maker` of what is stored outside the pickle. Its arguments say where. */
export const PERSISTENT = 'persistent';

const TEXT = new TextDecoder();

/** Protocols 2 to 5. Throws a plain Error, or a RangeError, where the bytes are no such pickle. */
export function readPickle(bytes: Uint8Array): unknown {
  const view = dataViewOf(bytes);
  const [stack, marks, memo] = [[] as unknown[], [] as number[], new Map<number, unknown>()];
  let at = 0;

  function skip(length: number): number {
    if (at + length > bytes.length) throw new Error('its pickle is cut short');
    return (at += length) - length;
  }
  const byte = (): number => view.getUint8(skip(1));
  const word = (): number => view.getUint32(skip(4), true);
  const long = (): number => Number(view.getBigUint64(skip(8), true));
  const run = (length: number): Uint8Array => bytes.subarray(skip(length), at);
  const line = (): string => TEXT.decode(run(bytes.indexOf(10, at) + 1 - at)).trimEnd();
  const marked = (): unknown[] => stack.splice(marks.pop() ?? stack.length);
  const push = (value: unknown): void => void stack.push(value);

  function call([maker, args]: unknown[]): void {
    push(new PythonObject(maker instanceof PythonName ? maker.name : '', Array.isArray(args) ? args : []));
  }
  function topObject(): PythonObject {
    const top = stack.at(-1);
    if (top instanceof PythonObject) return top;
    throw new Error('its pickle is malformed');
  }
  function append(items: unknown[]): void {
    const top = stack.at(-1);
    for (const item of items) (Array.isArray(top) ? top : topObject().appended).push(item);
  }
  function setItems(pairs: unknown[]): void {
    for (let index = 0; index < pairs.length; index += 2) topObject().items.set(pairs[index], pairs[index + 1]);
  }

  // By the opcodes of Python's pickletools.
  const operations: Partial<Record<string, () => unknown>> = {
    '\x80': byte,
    '\x95': long,
    '(': () => marks.push(stack.length),
    '0': () => stack.pop(),
    '1': marked,
    N: () => push(null),
    '\x88': () => push(true),
    '\x89': () => push(false),
    K: () => push(byte()),
    M: () => push(view.getUint16(skip(2), true)),
    J: () => push(view.getInt32(skip(4), true)),
    '\x8a': () => push(signedOf(run(byte()))),
    G: () => push(view.getFloat64(skip(8))),
    X: () => push(TEXT.decode(run(word()))),
    '\x8c': () => push(TEXT.decode(run(byte()))),
    C: () => push(run(byte())),
    B: () => push(run(word())),
    '\x8e': () => push(run(long())),
    '\x96': () => push(run(long())),
    ')': () => push([]),
    ']': () => push([]),
    '\x8f': () => push([]),
    '}': () => push(new PythonObject(null)),
    t: () => push(marked()),
    '\x91': () => push(marked()),
    '\x85': () => push(stack.splice(-1)),
    '\x86': () => push(stack.splice(-2)),
    '\x87': () => push(stack.splice(-3)),
    a: () => append(stack.splice(-1)),
    e: () => append(marked()),
    '\x90': () => append(marked()),
    s: () => setItems(stack.splice(-2)),
    u: () => setItems(marked()),
    q: () => memo.set(byte(), stack.at(-1)),
    r: () => memo.set(word(), stack.at(-1)),
    '\x94': () => memo.set(memo.size, stack.at(-1)),
    h: () => push(memo.get(byte())),
    j: () => push(memo.get(word())),
    c: () => push(new PythonName(`${line()}.${line()}`)),
    '\x93': () => push(dottedName(stack.splice(-2))),
    R: () => call(stack.splice(-2)),
    '\x81': () => call(stack.splice(-2)),
    '\x92': () => call(stack.splice(-3)),
    Q: () => call([new PythonName(PERSISTENT), stack.pop()]),
    b() {
      const state = stack.pop();
      topObject().state = state;
    },
  };
  for (let code = byte(); code !== '.'.charCodeAt(0); code = byte()) {
    const operation = operations[String.fromCharCode(code)];
    if (!operation) throw new Error(`its pickle has the opcode 0x${code.toString(16)}, which is not read`);
    const before = at;
    operation();
    if (at < before) throw new Error('its pickle is cut short');
  }
  return stack.pop();
}

function dottedName(parts: unknown[]): PythonName {
  return new PythonName(parts.filter((part) => typeof part === 'string').join('.'));
}

/** Little-endian, in two's complement. */
function signedOf(bytes: Uint8Array): number {
  const unsigned = bytes.reduceRight((value, byte) => value * 256n + BigInt(byte), 0n);
  return Number(BigInt.asIntN(8 * bytes.length, unsigned));
}
