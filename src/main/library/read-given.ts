// What the user dropped or pasted on the first screen. Nothing is downloaded, started or contacted.
import { stat } from 'node:fs/promises';
import { isAddress, readAddress, TEXT_PREFIX } from '../../core/diagnosis/server/address.ts';
import { readSavedAnswer } from '../../core/diagnosis/server/wire/saved-answer.ts';
import type { Given, Start } from '../../core/drop/given.ts';
import { isResponse } from '../../core/drop/recognize-file.ts';
import { FaultlineError } from '../../core/errors.ts';
import { hasExtension } from '../../core/formats/file-names.ts';
import { looksLikeTensorLog } from '../../core/importers/llama-cpp/parse-log.ts';
import { shorten } from '../../core/plain-text.ts';
import { RUNTIME_TITLES, RUNTIMES } from '../../core/runtime/runtimes.ts';
import type { Task } from '../../core/task.ts';
import { programIn, PROGRAMS } from '../capture/llama-cpp/installation.ts';
import { fileSource } from '../files/disk.ts';
import { hubReference } from '../models/hub/address.ts';
import { isOllamaName } from '../models/ollama-name.ts';
import { findLocalModel } from '../models/resolve.ts';
import { copyText } from './copy-in.ts';
import { LLAMA_CPP_PROGRAM, readCommand } from './read-command.ts';
import { sortDrop } from './sort-drop.ts';

const MOST_PATHS = 1000;
const LIKE_A_PATH = /^(\S*|["']?([~./]|\w:\\|file:).*)$/;

/** `given` is pasted text, or the paths of a drop. */
export async function readGiven(given: string | string[], task: Task = {}): Promise<Given> {
  if (Array.isArray(given)) return readPaths(given, task);
  const text = given.trim();
  const named = text.includes('\n') ? null : readName(text);
  if (named) return named;
  const lines = text.split(/\s*\n\s*/, MOST_PATHS + 1);
  const paths = lines.length <= MOST_PATHS && (await pathsOf(lines));
  if (paths) return readPaths(paths, task);
  if (looksLikeTensorLog(text)) return { way: 'dumps', request: { candidate: await copyText('pasted.log', given) } };
  const command = readCommand(text);
  if (command) return command;
  if (LIKE_A_PATH.test(lines[0]) && !readSavedAnswer(text) && lines.every((line) => LIKE_A_PATH.test(line))) {
    const remedy = "Paste a path, hf:OWNER/NAME, a server's address or answer, or a command of llama.cpp or MLX.";
    throw new FaultlineError('not-found', `There is no file or folder "${shorten(text, 200)}". ${remedy}`);
  }
  return { way: 'server', request: { candidate: TEXT_PREFIX + given } };
}

/** What is known without a look at the disk. */
function readName(text: string): Start | null {
  if (text === 'demo' || hubReference(text) || isOllamaName(text)) {
    return { way: 'file', request: { candidate: hubReference(text) ?? text } };
  }
  if (isAddress(text)) return { way: 'server', request: { candidate: readAddress(text).base } };
  const runtime = RUNTIMES.find((id) => [id, RUNTIME_TITLES[id].toLowerCase()].includes(text.toLowerCase()));
  return runtime ? { way: 'runtime', request: { with: runtime } } : null;
}

/** Null unless each line names something. */
async function pathsOf(lines: string[]): Promise<string[] | null> {
  const paths: string[] = [];
  for (const line of lines) {
    const path = await findLocalModel(line);
    if (path === null) return null;
    paths.push(path);
  }
  return paths;
}

async function readPaths(paths: string[], task: Task): Promise<Given> {
  const [path] = paths;
  if (paths.length === 1 && hasExtension(path, '.onnx')) {
    return { way: 'runtime', request: { with: 'onnx', candidate: path } };
  }
  if (paths.length === 1 && (await isLlamaCpp(path, task))) {
    return { way: 'runtime', request: { with: 'llama.cpp', program: path } };
  }
  const [thing, ...others] = await sortDrop(paths, {}, task);
  const request = { candidate: thing.path };
  if (others.length === 0 && thing.kind === 'model') return { way: 'file', request };
  if (others.length > 0 || thing.kind !== 'trace') return { paths };
  const isAnswer =
    thing.files.length === 1 && hasExtension(thing.path, '.json') && (await isResponse(await fileSource(thing.path)));
  return { way: isAnswer ? 'server' : 'dumps', request };
}

/** A folder that holds a model is that model, whatever programs came with it. */
async function isLlamaCpp(path: string, task: Task): Promise<boolean> {
  if (!programIn(path, PROGRAMS)) return false;
  if (!(await stat(path)).isDirectory()) return LLAMA_CPP_PROGRAM.test(path);
  const [whole] = await sortDrop([path], { searchFolders: false }, task);
  return whole.kind === 'other';
}
