import { parseJson, readText } from '../../core/formats/text.ts';
import { fileSource } from '../files/disk.ts';

export async function readTextFile(path: string): Promise<string> {
  return readText(await fileSource(path));
}

export async function readJsonFile(path: string): Promise<unknown> {
  return parseJson(await readTextFile(path), path);
}
