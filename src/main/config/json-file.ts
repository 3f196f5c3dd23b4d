import { parseJson } from '../../core/formats/read-json.ts';
import { readText } from '../../core/formats/text.ts';
import { fileSource } from '../files/disk.ts';
import { writeWholeFile } from '../files/whole-file.ts';

export async function readTextFile(path: string): Promise<string> {
  return readText(await fileSource(path));
}

export async function readJsonFile(path: string): Promise<unknown> {
  return parseJson(await readTextFile(path), path);
}

export async function writeJsonFile(path: string, json: unknown): Promise<void> {
  await writeWholeFile(path, `${JSON.stringify(json, null, 2)}\n`);
}
