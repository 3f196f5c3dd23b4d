import { Environment, Interpreter, Template } from '@huggingface/jinja';
import { describeError, FaultlineError } from '../../errors.ts';
import { LIMITS, requireWithinLimit } from '../../formats/limits.ts';
import type { ChatMessage } from '../model.ts';

/** Jinja's sandbox, in which Transformers renders, has the same limit. */
const MAX_RANGE = 100_000;
const CHARACTERS_PER_STEP = 100;

/** A template is a program from a stranger's file. It pays for each expression, and for the size of each value. */
class MeteredInterpreter extends Interpreter {
  #steps = 0;

  override evaluate(...args: Parameters<Interpreter['evaluate']>): ReturnType<Interpreter['evaluate']> {
    const result = super.evaluate(...args);
    this.#charge(result);
    return result;
  }

  #charge({ value }: { value: unknown }): void {
    this.#steps += 1 + (typeof value === 'string' ? value.length / CHARACTERS_PER_STEP : 0);
    if (this.#steps > LIMITS.templateSteps) {
      requireWithinLimit('templateSteps', Math.ceil(this.#steps), 'The number of steps that the chat template takes');
    }
    if (Array.isArray(value) || value instanceof Map) for (const item of value.values()) this.#charge(item);
  }
}

function range(...args: number[]): number[] {
  const [start, stop, step = 1] = args.length === 1 ? [0, ...args] : args;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= MAX_RANGE)) throw new Error(`range() may give at most ${MAX_RANGE} numbers`);
  return Array.from({ length }, (_, index) => start + index * step);
}

const GLOBALS = {
  true: true,
  false: false,
  none: null,
  True: true,
  False: false,
  None: null,
  range,
  raise_exception(message: string): never {
    throw new Error(message);
  },
  strftime_now: (format: string): string => new Template('{{ strftime_now(format) }}').render({ format }),
};

/** Renders as Transformers' `apply_chat_template` does with `add_generation_prompt`. */
export function renderChat(
  template: string | null,
  messages: readonly ChatMessage[],
  namedTokens: Record<string, string | undefined>,
): string {
  if (template === null) {
    throw new FaultlineError('no-chat-template', 'The model has no chat template. Give the exact prompt instead.');
  }
  requireWithinLimit('templateCharacters', template.length, 'The length of the chat template, in characters');
  const environment = new Environment();
  const variables = { ...namedTokens, messages, add_generation_prompt: true, tools: null, documents: null, ...GLOBALS };
  for (const [name, value] of Object.entries(variables)) if (value !== undefined) environment.set(name, value);
  try {
    // Jinja writes every line break of a template as \n.
    const program = new Template(template.replace(/\r\n?/g, '\n')).parsed;
    return String(new MeteredInterpreter(environment).run(program).value);
  } catch (error) {
    if (error instanceof FaultlineError) throw error;
    const reason = describeError(error).message.slice(0, 300);
    throw new FaultlineError(
      'chat-template',
      `The chat template failed: ${reason}. Fix it, or give the exact prompt instead.`,
    );
  }
}
