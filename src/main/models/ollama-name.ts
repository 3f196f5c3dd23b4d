// Finds ollama:[HOST/][OWNER/]NAME[:TAG] in Ollama's store. Nothing is downloaded, and no server is asked.
import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { FaultlineError } from '../../core/errors.ts';
import { listSome } from '../../core/wording.ts';

const PREFIX = /^ollama:/i;
const DEFAULTS = ['registry.ollama.ai', 'library'];
/** Where the Linux service keeps its models. */
const SERVICE_STORES = ['/usr/share/ollama/.ollama/models', '/var/lib/ollama/.ollama/models', '/var/lib/ollama'];

export function isOllamaName(reference: string): boolean {
  return PREFIX.test(reference.trim());
}

/** The path of its manifest. */
export async function findOllamaManifest(reference: string): Promise<string> {
  const name = reference.trim().replace(PREFIX, '');
  const parts = partsOf(name);
  const stated = process.env.OLLAMA_MODELS?.trim();
  const stores = stated ? [resolve(stated)] : [join(homedir(), '.ollama', 'models'), ...SERVICE_STORES];
  const tags: string[] = [];
  for (const store of stores) {
    const folder = await descend(join(store, 'manifests'), parts.slice(0, -1));
    const manifest = folder && (await descend(folder, parts.slice(-1)));
    if (manifest) return manifest;
    if (folder) tags.push(...(await namesIn(folder)));
  }
  const others = tags.length > 0 ? ` It has the tags ${listSome(tags)}.` : '';
  const remedy = `Run "ollama pull ${name}", or set OLLAMA_MODELS to the store that has it.`;
  throw new FaultlineError('not-found', `Ollama has no model ${name} in ${stores[0]}.${others} ${remedy}`, {
    path: reference,
  });
}

/** Host, owner, name and tag. */
function partsOf(name: string): string[] {
  const [, path, tag = 'latest'] = /^(?:https?:\/\/)?(.*?)(?::([^:/]*))?$/s.exec(name) ?? [];
  const given = [...path.split('/'), tag];
  if (given.length <= 4 && given.every((part) => /^\w[\w.:-]*$/.test(part))) {
    return [...DEFAULTS.slice(0, 4 - given.length), ...given];
  }
  throw new FaultlineError(
    'usage',
    `"ollama:${name}" names no model. Write ollama:NAME:TAG, as "ollama list" shows it.`,
  );
}

/** Ollama matches names in any case. */
async function descend(root: string, parts: string[]): Promise<string | null> {
  let path = root;
  for (const part of parts) {
    const names = await namesIn(path);
    const found = names.includes(part) ? part : names.find((name) => name.toLowerCase() === part.toLowerCase());
    if (found === undefined) return null;
    path = join(path, found);
  }
  return path;
}

async function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EACCES') return [];
    const message = `Cannot read ${folder}: permission denied. Join the group that owns Ollama's store, or set OLLAMA_MODELS.`;
    throw new FaultlineError('unreadable', message, { path: folder });
  });
}
