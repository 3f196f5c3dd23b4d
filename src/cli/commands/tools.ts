import { decodeText } from '../../core/formats/text.ts';
import { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { shapeBlocks } from '../../core/investigation/report/blocks.ts';
import { shorten } from '../../core/plain-text.ts';
import { followShapes } from '../../core/investigation/tools/shapes.ts';
import { parseTraceback, TRACEBACK_LIMITS, type Frame } from '../../core/investigation/tools/traceback.ts';
import { readInputText } from '../../main/investigation/loops/input-file.ts';
import { readSource } from '../../main/investigation/project-files.ts';
import { EXIT, runCommand, usageError } from '../output.ts';
import { blocksText } from '../text/blocks.ts';

const END_OF_INPUT = process.platform === 'win32' ? 'Ctrl+Z and Enter' : 'Ctrl+D';

/** From a file, or else from stdin. */
export async function readTracebackText(file: string | undefined): Promise<string> {
  if (file && file !== '-') return readInputText(file);
  if (process.stdin.isTTY) {
    process.stderr.write(`Paste the traceback, then press ${END_OF_INPUT} on a line of its own.\n`);
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    size += chunk.length;
    // Enough to be refused as too long in any encoding.
    if (size > 4 * TRACEBACK_LIMITS.characters) break;
  }
  return decodeText(Buffer.concat(chunks));
}

async function withSource(frame: Frame): Promise<Frame & { source: string | null }> {
  const file = frame.isLibrary ? null : await readSource('.', frame.file).catch(() => null);
  const line = file?.text.split('\n')[frame.line - 1];
  return { ...frame, source: line === undefined ? null : shorten(line.trim(), 200) };
}

export function traceback(file: string | undefined): Promise<void> {
  return runCommand({ file }, async () => {
    const parsed = parseTraceback(await readTracebackText(file));
    const frames = [];
    for (const frame of parsed.frames) frames.push(await withSource(frame));
    const result = Redactor.forVariables(process.env).value({ ...parsed, frames });
    const lines = result.frames.map(
      ({ file: path, line, name, source }) => `${path}:${line}  ${name}${source ? `\n    ${source}` : ''}`,
    );
    return { result, exitCode: EXIT.green, text: () => [result.message, ...lines].join('\n').trim() };
  });
}

export function shapes(text: string): Promise<void> {
  return runCommand({ steps: text }, async () => {
    const steps = followShapes(text);
    if (steps.length === 0) throw usageError('Give at least one step, such as "input 1x3x224x224".');
    const shape = steps.at(-1)?.shape ?? null;
    return {
      result: { shape, steps },
      exitCode: shape ? EXIT.green : EXIT.red,
      text: () => blocksText(shapeBlocks(steps)),
    };
  });
}
