import type { IBuffer, Terminal } from '@xterm/xterm';

/** The line just above the cursor, with the rows that it wrapped over. */
function previousLine(buffer: IBuffer): string {
  let text = '';
  for (let row = buffer.baseY + buffer.cursorY - 1; row >= 0; row--) {
    const line = buffer.getLine(row);
    text = (line?.translateToString(false) ?? '') + text;
    if (!line?.isWrapped) break;
  }
  return text;
}

/**
 * Reports each command as the shell showed it when Enter was pressed. Reading the screen works with any shell, and
 * with its history and completion; and a password, which is not shown, is never read.
 */
export function watchCommands(terminal: Terminal, onCommand: (command: string) => void): void {
  let prompt: string | null = null;
  let isEntered = false;
  terminal.onData((input) => {
    const { active } = terminal.buffer;
    prompt ??= active.getLine(active.baseY + active.cursorY)?.translateToString(false, 0, active.cursorX) ?? '';
    isEntered ||= input.includes('\r');
  });
  terminal.onLineFeed(() => {
    if (!isEntered) return;
    const line = previousLine(terminal.buffer.active);
    // Typed before the prompt was there, so the prompt has to be guessed.
    const command = (
      prompt && line.startsWith(prompt) ? line.slice(prompt.length) : line.replace(/^.*?[$#%>❯] /, '')
    ).trim();
    prompt = null;
    isEntered = false;
    if (command && terminal.buffer.active.type === 'normal') onCommand(command);
  });
}
