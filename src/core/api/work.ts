/** What a later page needs in order to show a call again. */
export interface WorkTicket {
  /** Made up by the page. */
  id: string;
  /** Names the view's function that takes the work up again. */
  kind: string;
  /** That function's argument. Plain data. */
  state: unknown;
}

/**
 * Calls that outlive their page. Their last argument is a `Task`, whose signal here means only that the page has gone.
 *
 * A callback named `onSomething` tells the page something, and the next page is told again: all the text of `onOutput`,
 * and the last value of any other. The other callbacks ask something of the page, and wait until a page has answered.
 */
export interface WorkApi {
  /** Calls the API's method at that path, such as ['library', 'check']. */
  start(ticket: WorkTicket, method: string[], ...args: unknown[]): Promise<unknown>;
  /** The calls whose page has gone, oldest first. Those that have ended meanwhile keep their result for the next. */
  unattended(): Promise<WorkTicket[]>;
  /** Carries on with one of those. Of `args`, only the callbacks and the signal are used. */
  rejoin(id: string, method: string[], ...args: unknown[]): Promise<unknown>;
  cancel(id: string): Promise<void>;
}
