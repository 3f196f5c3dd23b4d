// A run for someone else to read: no secrets, and its files named as they can be found on another machine.
import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, resolve } from 'node:path';
import { isAddress, TEXT_PREFIX } from '../../core/diagnosis/server/address.ts';
import type { ExportedRun } from '../../core/export/run-report.ts';
import { filesNamedIn } from '../../core/history/run-files.ts';
import type { Run } from '../../core/history/run.ts';
import { withAllowedVariables } from '../../core/history/variables.ts';
import { Redactor } from '../../core/investigation/redaction/redactor.ts';
import { mapStrings } from '../../core/formats/json-leaves.ts';
import { cachedDownloadAt } from '../../core/model/hub-download.ts';
import { resourcePath } from '../files/paths.ts';
import { withoutUploadFolders, withTildes } from '../investigation/reports/home-paths.ts';
import { hubReference } from '../models/hub/address.ts';
import { isOllamaName } from '../models/ollama-name.ts';
import { findLocalModel } from '../models/resolve.ts';

/** What was given for a file or a model, where it is on this machine, and what the report calls it. */
interface Naming {
  given: string;
  path: string;
  name: string;
}

export async function publicRun({ run, ...rest }: ExportedRun): Promise<ExportedRun> {
  const namings = await nameFiles(run);
  const nameOf = (given: string): string => namings.find((each) => each.given === given)?.name ?? given;
  const renamed = Object.entries(run.request as object).map(([key, value]) => {
    const namesFile = filesNamedIn(run.kind, 'request', { [key]: value }).length > 0;
    return [key, namesFile ? mapStrings(value, nameOf) : value];
  });
  const request = Object.fromEntries(renamed);
  const shared: Run = {
    ...withAllowedVariables(run),
    title: titleOf(request),
    // A request may have been refused for the secret that it holds.
    request: run.result ? request : null,
    error: run.error && { ...run.error, details: {} },
    traces: [],
  };
  shared.environment = { ...shared.environment, folder: '' };
  const redacted = Redactor.forVariables(process.env).value({ run: shared, ...rest });
  return withTildes(withoutUploadFolders(withNames(redacted, namings)));
}

/** From the request alone, so that CI knows a run that gave no verdict as the same test. */
function titleOf(request: Record<string, string>): string {
  const { path, against, candidate = path, reference = against, with: runtime, runtimeConfig } = request;
  const patched = Object.keys(runtimeConfig ?? {}).length > 0 ? 'patched ' : '';
  let subject = candidate.startsWith(TEXT_PREFIX) ? 'pasted text' : candidate;
  if (isAddress(candidate)) subject = hubReference(candidate) ?? 'a server';
  return `${patched}${subject}${runtime ? ` in ${runtime}` : ''}${reference ? ` against ${reference}` : ''}`;
}

async function nameFiles(run: Run): Promise<Naming[]> {
  const given = [...filesNamedIn(run.kind, 'request', run.request), ...filesNamedIn(run.kind, 'result', run.result)];
  const namings: Naming[] = [];
  for (const reference of new Set(given.filter(Boolean))) {
    const typed = resolve(run.environment.folder, reference);
    const isTyped = isAbsolute(reference) || existsSync(typed);
    const path = reference === 'demo' ? resourcePath('demo') : isTyped ? typed : await findLocalModel(reference);
    if (path === null) continue;
    // A path within the working folder, such as a repository's, already holds for others.
    const holdsElsewhere = reference === 'demo' || isOllamaName(reference) || (isTyped && !isAbsolute(reference));
    const earlier = namings.find((each) => each.path === path)?.name;
    namings.push({ given: reference, path, name: holdsElsewhere ? reference : (earlier ?? publicName(path, namings)) });
  }
  return namings;
}

function publicName(path: string, taken: Naming[]): string {
  const download = cachedDownloadAt(path);
  if (download) return `hf:${download.repository}${download.file ? `/${download.file}` : ''}@${download.commit}`;
  const name = basename(path);
  if (taken.some((each) => each.name === name)) return `${basename(dirname(path))}/${name}`;
  // As a bare name it would be taken for a flag, or for the shipped model.
  return name.startsWith('-') || (name === 'demo' && path !== resourcePath('demo')) ? `./${name}` : name;
}

function withNames<T>(value: T, namings: Naming[]): T {
  const names = new Map(namings.toReversed().map(({ path, name }) => [path, name]));
  const paths = [...names.keys()].filter((path) => path !== dirname(path)).sort((a, b) => b.length - a.length);
  if (paths.length === 0) return value;
  const pattern = new RegExp(`(?<![\\w.-])(?:${paths.map(RegExp.escape).join('|')})(?![\\w-]|\\.\\w)`, 'g');
  return mapStrings(value, (text) => text.replace(pattern, (path) => names.get(path) ?? path));
}
