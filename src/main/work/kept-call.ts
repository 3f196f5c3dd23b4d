import { isPlainObject, type Callable } from '../../core/api/rpc.ts';
import type { WorkTicket } from '../../core/api/work.ts';
import { FaultlineError } from '../../core/errors.ts';
import type { Task } from '../../core/task.ts';

/** In characters: how much of the output a later page is shown. */
const BACKLOG = 256 * 1024;
/** A run that has outlasted this many pages may be what crashes them. */
const MOST_PAGES = 3;

/** Where a callback sits among the arguments. `key` is null for the argument itself. */
interface Place {
  index: number;
  key: string | null;
}

/** One page's part in a call. */
interface Page {
  args: unknown[];
  gone: AbortSignal;
}

/** A call of the API that goes on while pages come and go. */
export class KeptCall {
  readonly ticket: WorkTicket;
  readonly method: string;
  /** Resolves when the work has ended, however it did. */
  readonly ended: Promise<void>;
  isRunning = true;
  readonly #result: Promise<unknown>;
  readonly #cancelled = new AbortController();
  /** By the callback's name: what the next page is told. */
  readonly #told = new Map<string, { place: Place; values: unknown[] }>();
  #page: Page;
  #nextPage = Promise.withResolvers<null>();

  constructor(ticket: WorkTicket, method: string, args: unknown[], run: Callable) {
    this.ticket = ticket;
    this.method = method;
    this.#page = pageOf(args);
    this.#result = Promise.try(run, ...args.map((arg, index) => this.#standIn(arg, { index, key: null })));
    const end = (): void => void (this.isRunning = false);
    this.ended = this.#result.then(end, end);
  }

  get isAttended(): boolean {
    return !this.#page.gone.aborted;
  }

  /** Hands the call to a new page, which is told what it has missed. */
  attach(args: unknown[]): void {
    this.#page = pageOf(args);
    for (const { place, values } of this.#told.values()) void this.#tellPage(place, values);
    this.#nextPage.resolve(null);
    this.#nextPage = Promise.withResolvers();
  }

  /** The result for the present page. Rejects if that page goes first. */
  result(): Promise<unknown> {
    return unlessAborted(this.#result, this.#page.gone);
  }

  cancel(): void {
    this.#cancelled.abort();
  }

  /** The argument, with nothing in it that is bound to one page. */
  #standIn(value: unknown, place: Place): unknown {
    const { index, key } = place;
    if (value instanceof AbortSignal) return this.#cancelled.signal;
    if (key === null && isPlainObject(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, field]) => [name, this.#standIn(field, { index, key: name })]),
      );
    }
    if (typeof value !== 'function') return value;
    if (key !== null && /^on[A-Z]/.test(key)) return (...values: unknown[]) => this.#tell(key, place, values);
    return (...values: unknown[]) => this.#ask(place, values);
  }

  #tell(name: string, place: Place, values: unknown[]): Promise<void> {
    const [earlier = ''] = this.#told.get(name)?.values ?? [];
    this.#told.set(name, { place, values: name === 'onOutput' ? [lastLines(`${earlier}${values[0]}`)] : values });
    return this.#tellPage(place, values);
  }

  /** Settles when the page has taken it in, so that fast output waits for a page, but not for the lack of one. */
  async #tellPage(place: Place, values: unknown[]): Promise<void> {
    if (!this.isAttended) return;
    await Promise.try(callbackAt(this.#page, place), ...values).catch(() => {});
  }

  async #ask(place: Place, values: unknown[]): Promise<unknown> {
    const isRun = (values.at(-1) as Task | undefined)?.signal instanceof AbortSignal;
    for (let asked = 0; !isRun || asked < MOST_PAGES; asked++) {
      while (!this.isAttended) await unlessAborted(this.#nextPage.promise, this.#cancelled.signal);
      const page = this.#page;
      try {
        return await callbackAt(page, place)(...values);
      } catch (error) {
        if (!page.gone.aborted) throw error;
      }
    }
    throw new FaultlineError(
      'window-lost',
      `The window was reloaded or crashed ${MOST_PAGES} times during this run. Run it again, on the CPU if it crashed.`,
    );
  }
}

function pageOf(args: unknown[]): Page {
  const gone = (args.at(-1) as Task | undefined)?.signal;
  if (!gone) throw new Error('A kept call takes a task, with a signal, as its last argument.');
  return { args, gone };
}

function callbackAt({ args }: Page, { index, key }: Place): Callable {
  return (key === null ? args[index] : (args[index] as Record<string, unknown>)[key]) as Callable;
}

/** Cuts at a line's start, and only now and then, since each cut copies the text. */
function lastLines(text: string): string {
  if (text.length <= 2 * BACKLOG) return text;
  const tail = text.slice(-BACKLOG);
  return tail.slice(tail.indexOf('\n') + 1);
}

function unlessAborted<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
