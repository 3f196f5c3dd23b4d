import { z } from 'zod';
import { FaultlineError } from '../../errors.ts';
import { plainText } from '../../plain-text.ts';

export const TRACEBACK_LIMITS = { characters: 1024 * 1024, lineLength: 2000, frames: 500 } as const;

const frameSchema = z.object({
  file: z.string(),
  line: z.int().nonnegative(),
  name: z.string(),
  /** In a dependency or the runtime, rather than the user's own code. */
  isLibrary: z.boolean(),
});
export type Frame = z.infer<typeof frameSchema>;

export const tracebackSchema = z.object({
  language: z.enum(['python', 'node', 'go']),
  message: z.string(),
  /** The failure first, then its callers. */
  frames: z.array(frameSchema).max(TRACEBACK_LIMITS.frames),
});
export type Traceback = z.infer<typeof tracebackSchema>;

const LIBRARY =
  /^node:|^internal\/|^<|[\\/](?:node_modules|site-packages|dist-packages|lib[\\/]python[\d.]*|pkg[\\/]mod|go[\d.-]*[\\/]src)[\\/]/i;

function frame(file: string, line: string, name = ''): Frame {
  return { file, line: Number(line), name, isLibrary: LIBRARY.test(file) || file.startsWith('node_modules/') };
}

/** Of chained exceptions, the first printed is the first that happened; each prints its callers first. */
function parsePython(lines: string[]): Traceback {
  const chain: Frame[][] = [[]];
  let message = '';
  for (const line of lines) {
    const current = chain[chain.length - 1];
    const match =
      /^[\s|]*File "(.+)", line (\d{1,9})(?:, in (.+))?/.exec(line) ??
      /^(\S.*\.py):(\d{1,9}):(?: in (\S+)| \w*)?$/.exec(line);
    if (match) current.push(frame(match[1], match[2], match[3]));
    else if (/Traceback \(most recent call last\)|^_{3,} .* _{3,}$/.test(line)) chain.push([]);
    else if (/^E {2,}\S/.test(line)) message ||= line.slice(1).trim();
    else if (current.length > 0 && /^[\w.]+(?::|$)/.test(line)) message ||= line;
  }
  return { language: 'python', message, frames: chain.flatMap((frames) => frames.reverse()) };
}

function pathOfUrl(location: string): string {
  if (!location.startsWith('file://')) return location;
  const path = location
    .slice('file://'.length)
    .replace(/\?.*/, '')
    .replace(/^\/(?=[A-Za-z]:)/, '');
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

function parseNode(lines: string[]): Traceback {
  const frames: Frame[] = [];
  let message = '';
  for (const line of lines) {
    const text = line.trim().replace(/ \{$/, '');
    const match =
      /^at (?:async )?(.+?) \((.+):(\d{1,9}):\d+\)$/.exec(text) ??
      /^at (?:async )?()(.+):(\d{1,9}):\d+$/.exec(text) ??
      /^❯ (?:(\S+) )?(\S+):(\d{1,9}):\d+$/.exec(text);
    if (match) frames.push(frame(pathOfUrl(match[2]), match[3], match[1]));
    else if (frames.length === 0 && /^(?:Uncaught )?\w*(?:Error|Exception)\b.*:/.test(text)) message = text;
  }
  return { language: 'node', message, frames };
}

/** Only the first goroutine: it is the one that failed. */
function parseGo(lines: string[]): Traceback {
  const frames: Frame[] = [];
  for (const [index, line] of lines.entries()) {
    if (frames.length > 0 && /^goroutine \d+ /.test(line)) break;
    const match = /^\s*(\S.*\.(?:go|s)):(\d{1,9})(?: \+0x[\da-f]+.*)?$/.exec(line);
    const name = (lines[index - 1] ?? '').trim().replace(/\([^()]*\)$/, '');
    if (match) frames.push(frame(match[1], match[2], name));
  }
  return { language: 'go', message: lines.find((line) => /^(?:panic|fatal error): /.test(line)) ?? '', frames };
}

/** Null where the text holds no Python, Node or Go traceback. Other lines around it do no harm. */
export function findTraceback(text: string): Traceback | null {
  if (text.length > TRACEBACK_LIMITS.characters) {
    throw new FaultlineError('too-large', 'A traceback may have up to 1 MiB of text. Paste only the part that fails.');
  }
  const lines = plainText(text)
    .split('\n')
    .filter((line) => line.length <= TRACEBACK_LIMITS.lineLength);
  const [best] = [parsePython(lines), parseNode(lines), parseGo(lines)].sort(
    (a, b) => b.frames.length - a.frames.length,
  );
  return best.frames.length > 0 ? { ...best, frames: best.frames.slice(0, TRACEBACK_LIMITS.frames) } : null;
}

export function parseTraceback(text: string): Traceback {
  const traceback = findTraceback(text);
  if (traceback) return traceback;
  throw new FaultlineError('no-traceback', 'No frames were found. Paste a whole Python, Node or Go traceback.');
}
