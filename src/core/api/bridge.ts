/** What Electron's preload puts at `window.faultline`. Messages are those of the loopback host's WebSocket. */
export interface Bridge {
  send(message: string): void;
  listen(receive: (message: string) => void): void;
  /** Empty for a file that is not on disk. */
  pathOf(file: File): string;
}

export const BRIDGE_CHANNEL = 'faultline:rpc';
