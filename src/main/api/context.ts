import type { ApiEvents } from '../../core/api/api.ts';
import type { PathDialog } from '../../core/api/files.ts';
import type { Shares } from '../hosts/shares.ts';
import type { KeptCall } from '../work/kept-call.ts';

/** What only a native window can do. */
export interface Desktop {
  showDialog(dialog: PathDialog): Promise<string | null>;
  showProgress(progress: number | 'busy' | null): void;
  /** Prints a self-contained HTML document. */
  printToPdf(html: string): Promise<Uint8Array>;
}

type Listener = (name: string, payload: unknown) => void;

/** What each area of the API is given by its host. */
export class ApiContext {
  readonly shares: Shares;
  /** Null under the loopback host. */
  readonly desktop: Desktop | null;
  readonly listeners = new Set<Listener>();
  /** Files waiting for a page to open them. */
  readonly openedPaths: string[] = [];
  /** The calls that outlive their page, by ID. */
  readonly keptCalls = new Map<string, KeptCall>();
  readonly #cleanUps: (() => unknown)[] = [];

  constructor(shares: Shares, desktop: Desktop | null) {
    this.shares = shares;
    this.desktop = desktop;
  }

  /** Tells every open page. */
  emit<Name extends keyof ApiEvents>(name: Name, payload: ApiEvents[Name]): void {
    for (const listener of this.listeners) listener(name, payload);
  }

  openPaths(paths: readonly string[]): void {
    this.openedPaths.push(...paths);
    this.emit('pathsOpened', null);
  }

  /** Registers what to end when the host closes: shells, databases. */
  onClose(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#cleanUps.splice(0).map(async (cleanUp) => cleanUp()));
  }
}
