import { readFileSync } from 'node:fs';
import { arch, cpus, release, type } from 'node:os';
import { join } from 'node:path';
import type { Environment } from '../../core/history/run.ts';
import { isAllowedVariable } from '../../core/history/variables.ts';
import { REDACTED } from '../../core/investigation/redaction/redactor.ts';
import { packageRoot } from '../files/paths.ts';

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
  const allowed = Object.entries(process.env).filter(([name]) => isAllowedVariable(name));
  const all = { ...Object.fromEntries(allowed), ...own.variables };
  for (const name of Object.keys(all).sort()) {
    const value = all[name] ?? '';
    variables[name] = OPAQUE.test(value) && !HASH_NAME.test(name) ? REDACTED : value;
  }
  return { ...machine, folder: process.cwd(), ...own, tools: { ...machine.tools, ...own.tools }, variables };
}
