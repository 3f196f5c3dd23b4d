import { FaultlineError } from '../../../core/errors.ts';
import { leaves } from '../../../core/formats/json.ts';
import { variablesNamedBy } from '../../../core/history/variables.ts';
import { wordsOf } from '../../../core/investigation/loops/command-line.ts';
import { commandOf, type Loop } from '../../../core/investigation/loops/loop.ts';
import { REDACTED, Redactor, secretVariables } from '../../../core/investigation/redaction/redactor.ts';
import { mapStrings } from '../../../core/formats/json-leaves.ts';
import { projectSecrets } from '../project-secrets.ts';

const VARIABLE = /\$\{env:(\w+)\}/g;

/** Changes every string of a loop, except its stored input, which is data and not part of a command. */
function mapLoop(loop: Loop, change: (text: string) => string): Loop {
  const { input, ...rest } = loop;
  return { ...mapStrings(rest, change), ...(input && { input }) } as Loop;
}

/** With `${env:NAME}` wherever it holds the value of a secret variable, so that it can be stored and run again. */
export function withSecretsByName(loop: Loop): Loop {
  const secrets = Object.entries(secretVariables(process.env));
  return mapLoop(loop, (text) =>
    secrets.reduce((result, [name, value]) => result.replaceAll(value, () => `\${env:${name}}`), text),
  );
}

/** For a run's environment record: those that the loop sets or reads, and as secrets those that it takes by `${env:}`. */
export function recordedVariables(loop: Loop): Record<string, string> {
  const read = variablesNamedBy(loop).flatMap((name) => (name in process.env ? [[name, process.env[name]]] : []));
  const secret = [...JSON.stringify(loop).matchAll(VARIABLE)].map(([, name]) => [name, REDACTED]);
  return { ...Object.fromEntries(read), ...loop.env, ...Object.fromEntries(secret) };
}

/** Ready to run, with the secrets that it holds or may read, so that they can be taken out of its output. */
export function withSecretValues(loop: Loop): { loop: Loop; secrets: string[] } {
  const secrets = projectSecrets(loop.folder, wordsOf(commandOf(loop) ?? []));
  const lookUp = (_: string, name: string): string => {
    const value = process.env[name];
    if (value === undefined) {
      throw new FaultlineError('missing-secret', `The loop needs the variable ${name}. Set it, and start again.`);
    }
    secrets.push(value);
    return value;
  };
  const filled = mapLoop(loop, (text) => text.replace(VARIABLE, lookUp));
  if (JSON.stringify({ ...filled, input: null, symptom: null, failingTest: null }).includes(REDACTED)) {
    throw new FaultlineError(
      'redacted-loop',
      `The loop held a secret, which was not stored. Put it in an environment variable, and write \${env:NAME} in place of ${REDACTED}.`,
    );
  }
  return { loop: filled, secrets: [...secrets, ...secretsWrittenIn(loop)] };
}

/** What redaction takes out of the loop's own text. A program may print it where nothing marks it as a secret. */
function secretsWrittenIn(loop: Loop): string[] {
  const redactor = new Redactor();
  const [before, after] = [loop, redactor.value(loop)].map((each) => leaves(each).flatMap(({ value }) => value));
  return before.flatMap((text, index) => {
    const redacted = after[index];
    if (typeof text !== 'string' || typeof redacted !== 'string' || text === redacted) return [];
    // One that is known only by its field or flag lies between what redaction kept at each end.
    const keptBefore = redacted.indexOf(REDACTED);
    const keptAfter = redacted.length - redacted.lastIndexOf(REDACTED) - REDACTED.length;
    return [text.slice(keptBefore, text.length - keptAfter), ...redactor.find(text).map((span) => text.slice(...span))];
  });
}
