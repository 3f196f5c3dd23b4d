import { Redactor, secretVariables } from '../../core/investigation/redaction/redactor.ts';
import { shapeBlocks } from '../../core/investigation/report/blocks.ts';
import { shorten } from '../../core/investigation/tools/plain-text.ts';
import { followShapes } from '../../core/investigation/tools/shapes.ts';
import { parseTraceback, type Frame } from '../../core/investigation/tools/traceback.ts';
import { readSource } from '../../main/investigation/project-files.ts';
import { EXIT, runCommand } from '../output.ts';
import { blocksText } from '../text/blocks.ts';
import * as read from '../read-options.ts';

async function withSource(frame: Frame): Promise<Frame & { source: string | null }> {
  const file = frame.isLibrary ? null : await readSource('.', frame.file).catch(() => null);
  const line = file?.text.split('\n')[frame.line - 1];
  return { ...frame, source: line === undefined ? null : shorten(line.trim(), 200) };
}

export function tracebackCommand(file: string | undefined): Promise<void> {
  return runCommand({ file }, async () => {
    const traceback = parseTraceback(await read.text(file));
    const frames = [];
    for (const frame of traceback.frames) frames.push(await withSource(frame));
    const result = new Redactor(Object.values(secretVariables(process.env))).value({ ...traceback, frames });
    const lines = result.frames.map(
      ({ file: path, line, name, source }) => `${path}:${line}  ${name}${source ? `\n    ${source}` : ''}`,
    );
    return { result, exitCode: EXIT.green, text: () => [result.message, ...lines].join('\n').trim() };
  });
}

export function shapesCommand(text: string): Promise<void> {
  return runCommand({ steps: text }, async () => {
    const steps = followShapes(text);
    const shape = steps.at(-1)?.shape ?? null;
    return {
      result: { shape, steps },
      exitCode: shape ? EXIT.green : EXIT.red,
      text: () => blocksText(shapeBlocks(steps)),
    };
  });
}
