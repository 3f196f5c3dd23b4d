// A program may read its credentials from a file such as .env, where Faultline's own environment does not show them.
import { existsSync, globSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { isVariablesFile } from '../../core/investigation/file-kinds.ts';
import type { Investigation } from '../../core/investigation/investigation.ts';
import { secretVariables, type Redactor } from '../../core/investigation/redaction/redactor.ts';
import { isImported } from '../../core/investigation/report/commands.ts';
import type { History } from '../history/history.ts';
import { readSmallFile } from './project-files.ts';

/** These protect nothing, and are also the names of programs and files that a loop needs. */
const STOCK_PASSWORD = /^(?:password|secret|changeme|example|postgres|mariadb|mongodb|rabbitmq|development|testing)$/i;

/** From the folder up to its repository's root. Outside a repository, the folder alone. */
function projectFolders(folder: string): string[] {
  const folders = [folder];
  for (let above = folder; !existsSync(join(above, '.git')); above = dirname(above)) {
    if (above === dirname(above)) return [folder];
    folders.push(dirname(above));
  }
  return folders;
}

/** `words` are a command's, which may name such a file elsewhere. */
export function projectSecrets(folder: string, words: readonly string[] = []): string[] {
  const named = words.map((word) => resolve(folder, word.replace(/^--[\w-]+=/, '')));
  const found = projectFolders(resolve(folder)).flatMap((cwd) =>
    globSync(['.env*', '*.env'], { cwd })
      .sort()
      .map((name) => join(cwd, name)),
  );
  const secrets = [...named, ...found]
    .filter(isVariablesFile)
    .flatMap((path) => Object.values(secretVariables(parseEnv(readSmallFile(path) ?? ''))));
  // A development password is often the project's name, and a loop cannot run without its folder's.
  return secrets.filter((value) => !STOCK_PASSWORD.test(value) && !folder.includes(value));
}

export function projectRedactor(history: History, ...folders: string[]): Redactor {
  return history.redactor(folders.flatMap((folder) => projectSecrets(folder)));
}

/** An imported one's folders are someone else's word, so they are read only when its loop is run. */
export function redactorOf(history: History, investigation: Investigation): Redactor {
  if (isImported(investigation)) return history.redactor();
  const { folder, loop } = investigation;
  return projectRedactor(history, ...new Set([folder, loop?.folder ?? folder]));
}
