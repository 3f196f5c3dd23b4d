import { readFileSync } from 'node:fs';
import { arch, cpus, release, type } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../core/history/run.ts';
import { REDACTED } from '../../core/investigation/redaction/redactor.ts';
import { packageRoot } from '../files/paths.ts';

/** They differ between any two shells, and say nothing about a bug. */
const NOISE =
  /^(?:_|OLDPWD|SHLVL|LS_COLORS|PS\d|WINDOWID|TERM_SESSION_ID|SSH_\w+|XDG_SESSION_\w+|npm_\w+|BASH_FUNC_.*)$/;
/** A variable's name need not say that it is secret, so any long opaque value is taken for one, unless it is a hash. */
const OPAQUE = /^(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d+=_][\w+/=-]{19,}$/;
const HASH_NAME = /SHA|HASH|COMMIT|REVISION|DIGEST/i;

let machine: Pick<Environment, 'os' | 'arch' | 'cpu' | 'tools'> | undefined;

export function faultlineVersion(): string {
  return (JSON.parse(readFileSync(join(packageRoot(), 'package.json'), 'utf8')) as { version: string }).version;
}

/** This process's environment, with what the run knows of its own: an adapter, its tools, its extra variables. */
export function describeEnvironment(own: Partial<Environment> = {}): Environment {
  machine ??= {
    os: `${type()} ${release()}`,
    arch: arch(),
    cpu: `${cpus().length} x ${cpus()[0]?.model.trim() ?? 'unknown'}`,
    tools: { faultline: faultlineVersion(), 'faultline node': process.versions.node },
  };
  const variables: Record<string, string> = {};
  const all = { ...process.env, ...own.variables };
  for (const name of Object.keys(all).sort()) {
    const value = all[name] ?? '';
    if (!NOISE.test(name)) variables[name] = OPAQUE.test(value) && !HASH_NAME.test(name) ? REDACTED : value;
  }
  return { ...machine, folder: process.cwd(), ...own, tools: { ...machine.tools, ...own.tools }, variables };
}
