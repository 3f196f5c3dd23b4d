import stripAnsi from 'strip-ansi';

/** Without colours, a byte order mark or carriage returns. */
export function plainText(text: string): string {
  return stripAnsi(text)
    .replace(/^\ufeff/, '')
    .replace(/\r\n?/g, '\n');
}

/** What drives a terminal, ends a line, or reorders the text around it. */
const CONTROL = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

function spelledOut(control: string): string {
  const code = control.charCodeAt(0);
  return code > 0xff ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, '0')}`;
}

/** Names and output come from users' files: their control characters are shown, and do nothing. Lines and tabs stay. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(CONTROL, (each) => ('\n\t'.includes(each) ? each : spelledOut(each)));
}

/** For a name, or a sentence that may hold one: it cannot start a line of its own. */
export function oneLine(text: string): string {
  return printable(text).replaceAll('\n', '\\n');
}

/** `JSON.stringify` leaves some control characters as they are. */
export function printableJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(CONTROL, (each) =>
    each === '\n' ? each : `\\u${each.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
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

/** For a pattern that is stored and shown. `RegExp.escape` writes spaces and letters in hex, and hides paths from redaction. */
export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
