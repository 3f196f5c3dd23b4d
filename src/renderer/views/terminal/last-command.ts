import type { IBuffer, Terminal } from '@xterm/xterm';

/** What a terminal sends before pasted text, whose line ends run nothing. */
const PASTE_START = '\x1b[200~';
const LIKELY_PROMPT = /^.*?[$#%>❯] /;

/** The lines above the cursor, nearest first, each with the rows that it wrapped over. */
function* linesAbove(buffer: IBuffer): Generator<string> {
  let text = '';
  for (let row = buffer.baseY + buffer.cursorY - 1; row >= 0; row--) {
    const line = buffer.getLine(row);
    text = (line?.translateToString(false) ?? '') + text;
    if (line?.isWrapped) continue;
    yield text.trimEnd();
    text = '';
  }
}

/** `prompts` stood before the lines that were typed, in order. Null while the command's last line asks for another. */
function commandAbove(buffer: IBuffer, prompts: string[], continuation: string): string | null {
  const [firstPrompt, ...laterPrompts] = prompts;
  const isFirst = (line: string): boolean => Boolean(firstPrompt) && line.startsWith(firstPrompt.trimEnd());
  const lines: string[] = [];
  for (const line of linesAbove(buffer)) {
    const goesOn = line.endsWith(continuation) && !line.endsWith(continuation.repeat(2));
    if (lines.length === 0 && goesOn) return null;
    if (lines.length > 0 && !goesOn) break;
    lines.unshift(goesOn ? line.slice(0, -1) : line);
    if (isFirst(line)) break;
  }
  const [first = '', ...rest] = lines;
  // Typed before the prompt was there, so the prompt has to be guessed.
  const start = isFirst(first) ? first.slice(firstPrompt.length) : first.replace(LIKELY_PROMPT, '');
  const later = rest.map((line) => line.slice(laterPrompts.find((prompt) => line.startsWith(prompt))?.length ?? 0));
  return (start + later.join('')).trim();
}

/**
 * Reports each command as the shell showed it when Enter was pressed. Reading the screen works with any shell, and
 * with its history and completion; and a password, which is not shown, is never read. A line that ends in
 * `continuation` goes on in the next.
 */
export function watchCommands(terminal: Terminal, continuation: string, onCommand: (command: string) => void): void {
  let prompts: string[] = [];
  let isAtPrompt = true;
  let isEntered = false;
  terminal.onData((input) => {
    const { active } = terminal.buffer;
    const beforeCursor = active.getLine(active.baseY + active.cursorY)?.translateToString(false, 0, active.cursorX);
    if (isAtPrompt) prompts.push(beforeCursor ?? '');
    isAtPrompt = false;
    isEntered ||= input.includes('\r') && !input.startsWith(PASTE_START);
    // Ctrl+C drops what was typed.
    if (input === '\x03') [prompts, isAtPrompt, isEntered] = [[], true, false];
  });
  terminal.onLineFeed(() => {
    if (!isEntered) return;
    isAtPrompt = true;
    const command = commandAbove(terminal.buffer.active, prompts, continuation);
    if (command === null) return;
    prompts = [];
    isEntered = false;
    if (command && terminal.buffer.active.type === 'normal') onCommand(command);
  });
}
