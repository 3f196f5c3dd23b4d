import { FaultlineError } from '../../src/core/errors.ts';
import type { ArtifactLocation } from '../../src/core/formats/artifact.ts';
import { memoryFolder } from '../../src/core/formats/byte-source.ts';
import { Dice } from './dice.ts';
import { mutateFiles, type Files } from './mutate/file.ts';

export interface Input {
  files: Files;
  /** The file that the user names. Default: the folder. */
  file?: string;
}

/** A parser, with the code that first uses what it read. */
export interface Target {
  /** Sound inputs to start from. `folders` are searched for files of the right kind. */
  seeds(folders: string[]): Input[] | Promise<Input[]>;
  run(input: Input, dice: Dice): Promise<void>;
}

/** The same seeds and number always give the same input. */
export function makeInput(seeds: Input[], number: number) {
  const dice = new Dice(Math.imul(number, 0x2545f491));
  const { files, file } = dice.pick(seeds);
  let mutated = mutateFiles(files, dice);
  while (dice.oneIn(3)) mutated = mutateFiles(mutated, dice);
  return { input: { files: mutated, file }, dice };
}

/** Throws whatever is neither a result nor an error that a user can act on. */
export async function tryInput(target: Target, seeds: Input[], number: number): Promise<'result' | 'refused'> {
  const { input, dice } = makeInput(seeds, number);
  try {
    await target.run(input, dice);
    return 'result';
  } catch (error) {
    if (error instanceof FaultlineError) return 'refused';
    throw error;
  }
}

/** With plain arrays, as files on disk give: a Buffer's `slice` does not copy. */
export function locationOf({ files, file }: Input): ArtifactLocation {
  const plain = [...files].map(
    ([name, bytes]) => [name, new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length)] as const,
  );
  return { folder: memoryFolder('fuzzed', new Map(plain)), file };
}
