import { formatCommand } from './command-line.ts';
import { shorten } from '../../plain-text.ts';
import type { Loop, LoopKind, Variation } from './loop.ts';

export const LOOP_KIND_LABELS: Record<LoopKind, string> = {
  command: 'Test or shell command',
  http: 'HTTP request',
  snapshot: 'Output against a snapshot',
  differential: 'Two commands or configs',
  replay: 'Replayed capture',
  fuzz: 'Seeded random inputs',
  faultline: 'Faultline run',
  timing: 'Timing against a baseline',
  manual: 'Questions for a person',
};

function assignments(env: Record<string, string> = {}): string[] {
  return Object.entries(env).map(([name, value]) => `${name}=${formatCommand([value])}`);
}

/** One line, for titles and timelines. */
export function describeLoop(loop: Loop): string {
  return [...(loop.kind === 'http' ? [] : assignments(loop.env)), describeAction(loop)].join(' ');
}

function describeAction(loop: Loop): string {
  switch (loop.kind) {
    case 'command':
      return formatCommand(loop.command);
    case 'faultline':
      return formatCommand(['faultline', ...loop.command]);
    case 'http':
      return `${loop.method ?? 'GET'} ${loop.url}`;
    case 'snapshot':
      return `${formatCommand(loop.command)}, against ${loop.snapshot}`;
    case 'differential':
      return loop.other
        ? `${formatCommand(loop.command)}, against ${formatCommand(loop.other)}`
        : `${formatCommand(loop.command)}, with ${loop.configs?.join(' and with ')}`;
    case 'replay':
      return `${loop.capture}, replayed to ${loop.command ? formatCommand(loop.command) : loop.baseUrl}`;
    case 'fuzz':
      return `${formatCommand(loop.command)}, on ${loop.tries} random inputs from seed ${loop.seed}`;
    case 'timing':
      return `${formatCommand(loop.command)}, timed against ${formatCommand(loop.baselineCommand ?? `${loop.baselineMs} ms`)}`;
    case 'manual':
      return loop.questions.map((question) => question.text).join(' ');
  }
}

/** What to type to see the same failure. A loop that is more than a command line goes through `faultline loop`. */
export function reproductionCommand(loop: Loop): string {
  const isPlain = (loop.kind === 'command' || loop.kind === 'faultline') && !loop.env && !loop.input;
  if (isPlain && !JSON.stringify(loop).includes('${env:')) return describeLoop(loop);
  return formatCommand(['faultline', 'loop', '--spec', JSON.stringify({ ...loop, folder: undefined })]);
}

/** `longest`: in characters, for a variable's value. */
export function describeVariation({ env = {}, args, replace, patch }: Variation, longest = 60): string {
  const parts = [
    ...Object.entries(env).map(([name, value]) => `${name}=${shorten(value, longest)}`),
    args?.length ? formatCommand(args) : '',
    replace ? `${replace.to} in place of ${replace.from}` : '',
    patch ? JSON.stringify(patch) : '',
  ];
  return parts.filter(Boolean).join(' ');
}
