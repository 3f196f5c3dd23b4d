import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isRecord } from '../../core/formats/json.ts';

/**
 * Makes each kernel's `file` in a config absolute, where `folder` holds it. A config file thus finds the WGSL beside
 * it from any working folder; any other path is left to be taken from the working folder.
 */
export function anchorPaths<Json>(json: Json, folder: string): Json {
  const anchor = (path: unknown): unknown =>
    typeof path === 'string' && existsSync(resolve(folder, path)) ? resolve(folder, path) : path;
  const walk = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(walk);
    if (!isRecord(value)) return value;
    const isFileOperation = typeof value.path === 'string' && value.path.endsWith('/file');
    const pathKey = isFileOperation ? 'value' : 'file';
    const entries = Object.entries(value).map(([key, child]) => [key, key === pathKey ? anchor(child) : walk(child)]);
    return Object.fromEntries(entries);
  };
  return walk(json) as Json;
}
