import { FaultlineError } from '../../errors.ts';

export function unusableTokenizer(file: string, reason: string): FaultlineError {
  const remedy = 'Get the file again, or use a copy of the model with another.';
  const message = `Faultline cannot run the tokenizer in ${file}: ${reason}. ${remedy}`;
  return new FaultlineError('unsupported-tokenizer', message, { file });
}
