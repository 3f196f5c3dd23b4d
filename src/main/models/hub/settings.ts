// The variables of huggingface_hub, read as it reads them, so that Transformers and Faultline share each download.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { typedPath } from '../../files/typed-path.ts';

export const OFFICIAL_HUB = 'https://huggingface.co';

/** The first that is set. No shell has expanded a `~` that came from a Dockerfile or an .env file. */
function pathFrom(...names: string[]): string | undefined {
  const value = names.map((name) => process.env[name]).find(Boolean);
  return value && typedPath(value, process.cwd());
}

export function isSwitchedOn(name: 'HF_HUB_OFFLINE' | 'HF_HUB_DISABLE_IMPLICIT_TOKEN'): boolean {
  return /^(1|on|yes|true)$/i.test(process.env[name] ?? '');
}

function hubHome(): string {
  return pathFrom('HF_HOME') ?? join(pathFrom('XDG_CACHE_HOME') ?? typedPath('~/.cache'), 'huggingface');
}

export function hubCacheFolder(): string {
  return pathFrom('HF_HUB_CACHE', 'HUGGINGFACE_HUB_CACHE') ?? join(hubHome(), 'hub');
}

export function hubEndpoint(): string {
  return (process.env.HF_ENDPOINT || OFFICIAL_HUB).replace(/\/+$/, '');
}

/** HF_TOKEN, or the one that `hf auth login` saved. Empty where none is to be sent. */
export async function readToken(): Promise<string> {
  if (isSwitchedOn('HF_HUB_DISABLE_IMPLICIT_TOKEN')) return '';
  const stated = process.env.HF_TOKEN || process.env.HUGGING_FACE_HUB_TOKEN;
  const savedAt = pathFrom('HF_TOKEN_PATH') ?? join(hubHome(), 'token');
  return (stated || (await readFile(savedAt, 'utf8').catch(() => ''))).trim();
}
