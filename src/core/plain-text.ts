// eslint-disable-next-line no-control-regex
const TERMINAL_ESCAPE = /\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][\w]|[=>])/g;

export function withoutEscapes(text: string): string {
  return text.replace(TERMINAL_ESCAPE, '');
}

/** Without colours, a byte order mark or carriage returns. */
export function plainText(text: string): string {
  return withoutEscapes(text)
    .replace(/^\ufeff/, '')
    .replace(/\r\n?/g, '\n');
}

export function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}

/** The start and the end of a long text, which is where a log says what happened. */
export function excerpt(text: string, lineCount: number): string {
  const lines = text.trimEnd().split('\n');
  const head = Math.floor(lineCount / 3);
  const cut = lines.length - lineCount;
  if (cut > 1) lines.splice(head, cut, `[… ${cut} lines left out …]`);
  return lines.map((line) => shorten(line, 500)).join('\n');
}

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
