/** In characters: what is kept of loops' output until its pane is first shown. */
const BACKLOG = 1024 * 1024;

let backlog = '';
let screen: ((text: string) => Promise<void>) | null = null;

/** Settles once the text is on screen, so that a fast command waits for the page. */
export async function writeLoopOutput(text: string): Promise<void> {
  if (screen) await screen(text);
  else backlog = (backlog + text).slice(-BACKLOG);
}

export function showLoopOutputIn(write: (text: string) => Promise<void>): () => void {
  screen = write;
  void write(backlog || 'Loops that you run print here.\n');
  backlog = '';
  return () => (screen = null);
}
