// How the candidate was run, so as to run it again on another model and to tell a maintainer.
import { parseArgs } from 'node:util';
import type { DiagnosisRequest } from '../../core/diagnosis/result.ts';
import { isRuntime } from '../../core/runtime/runtimes.ts';
import type { Precision } from '../../core/trace/trace.ts';
import { repeatableCommand } from '../capture/command-seal.ts';
import type { StoredRun } from './stored-run.ts';

export type RuntimeRun = Omit<DiagnosisRequest, 'reference'>;

const CAPTURE_FLAGS = {
  with: { type: 'string' },
  prompt: { type: 'string' },
  'decode-steps': { type: 'string' },
  precision: { type: 'string' },
  provider: { type: 'string' },
  program: { type: 'string' },
  chat: { type: 'boolean' },
  'trust-remote-code': { type: 'boolean' },
} as const;

/** Null for a trace that was not recorded by Faultline on this machine. */
export function runtimeRunOf({ request, result, candidate: { metadata }, loaded }: StoredRun): RuntimeRun | null {
  const { engine } = result.candidate;
  if (loaded && (engine === 'cpu' || engine === 'webgpu')) {
    const { decodeSteps, runtimeConfig } = request;
    const prompt = metadata.messages?.at(-1)?.content ?? metadata.prompt;
    return { candidate: loaded.path, engine, prompt, chat: Boolean(metadata.messages), decodeSteps, runtimeConfig };
  }
  const [, candidate, ...args] = repeatableCommand(metadata) ?? [];
  // A strict parse would refuse a prompt that begins with a dash.
  const { values, positionals } = parseArgs({ args, options: CAPTURE_FLAGS, strict: false });
  const flags = values as Record<keyof typeof CAPTURE_FLAGS, string | undefined>;
  if (!isRuntime(flags.with)) return null;
  return {
    candidate,
    with: flags.with,
    prompt: flags.prompt,
    chat: Boolean(values.chat),
    decodeSteps: Number(flags['decode-steps']),
    precision: flags.precision as Precision | undefined,
    provider: flags.provider,
    program: flags.program,
    trustRemoteCode: Boolean(values['trust-remote-code']),
    arguments: positionals,
  };
}

/** llama.cpp's own command, which prints each tensor. Another runtime has none, and is run by Faultline's recorder. */
export function publicCommand(run: RuntimeRun, { candidate: { metadata } }: StoredRun): string[] {
  const { candidate, arguments: extra = [] } = run;
  if (run.with === 'llama.cpp') return ['llama-eval-callback', '-m', candidate, '-p', metadata.prompt ?? '', ...extra];
  const own = { '--with': run.with ?? run.engine, ...runFlags(run), '--out': 'run.trace.safetensors' };
  return ['faultline', 'capture', candidate, ...wordsOf(own)];
}

/** Shows a fault in the candidate's files. */
export function diagnoseCommand(run: RuntimeRun, reference: string): string[] {
  const { candidate, arguments: extra = [] } = run;
  const flags = { '--reference': reference, '--with': run.with, '--engine': run.engine, ...runFlags(run) };
  return ['faultline', 'diagnose', candidate, ...wordsOf(flags), ...(extra.length > 0 ? ['--', ...extra] : [])];
}

type Flags = Record<string, string | number | boolean | undefined>;

function runFlags(run: RuntimeRun): Flags {
  return {
    '--chat': run.chat,
    '--prompt': run.prompt,
    '--decode-steps': run.decodeSteps,
    '--precision': run.precision,
    '--provider': run.provider,
    '--runtime-config': run.runtimeConfig ? JSON.stringify(run.runtimeConfig) : undefined,
  };
}

function wordsOf(flags: Flags): string[] {
  return Object.entries(flags).flatMap(([flag, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? [flag] : [flag, String(value)];
  });
}
