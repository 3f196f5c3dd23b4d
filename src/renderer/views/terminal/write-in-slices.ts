import type { Terminal } from '@xterm/xterm';

/** In characters. xterm gives the page a turn only between writes, and one large write can hold it for a second. */
const SLICE = 1024;

/** Settles once the text is on screen. xterm joins an escape sequence or a surrogate pair that a slice cuts. */
export function writeInSlices(terminal: Terminal, text: string): Promise<void> {
  return new Promise((shown) => {
    if (!text) shown();
    for (let start = 0; start < text.length; start += SLICE) {
      terminal.write(text.slice(start, start + SLICE), start + SLICE >= text.length ? shown : undefined);
    }
  });
}
