import { FaultlineError } from '../../errors.ts';
import type { Model, Tokenizer } from '../model.ts';

type Attempt = { tokenizer: Tokenizer; problem: null } | { tokenizer: null; problem: FaultlineError };

/** The model's tokenizer, or why it has none that we can read. */
export async function tryTokenizer(model: Pick<Model, 'tokenizer'>): Promise<Attempt> {
  try {
    return { tokenizer: await model.tokenizer(), problem: null };
  } catch (error) {
    if (error instanceof FaultlineError) return { tokenizer: null, problem: error };
    throw error;
  }
}
