import type { Category, HypothesisDraft } from './entries.ts';

interface KnownError {
  /** Also the tag that it gives an investigation. */
  name: string;
  pattern: RegExp;
  category: Category;
  causes: [statement: string, prediction: string][];
}

const KNOWN_ERRORS: KnownError[] = [
  {
    name: 'missing-value',
    pattern: /Cannot read propert|'NoneType' object|nil pointer dereference|NullPointerException|undefined is not/,
    category: 'data',
    causes: [
      ['A lookup found nothing, and its caller assumed a value.', 'A log line just after the lookup shows it empty.'],
      ['The value is read before the work that sets it has finished.', 'Waiting for that work turns the loop green.'],
    ],
  },
  {
    name: 'missing-module',
    pattern:
      /ModuleNotFoundError|ImportError|Cannot find (module|package)|no required module provides|command not found/,
    category: 'environment',
    causes: [
      [
        'It runs under another interpreter or environment than the one with the package.',
        "The interpreter's path, printed in the loop, is not the expected one.",
      ],
      ['The installed dependencies are older than the lock file.', 'A clean install turns the loop green.'],
    ],
  },
  {
    name: 'out-of-range',
    pattern: /IndexError|index out of (range|bounds)|KeyError|RangeError|slice bounds/,
    category: 'logic',
    causes: [
      ['A bound is off by one.', 'The logged index equals the length.'],
      [
        'The collection is empty or lacks the key for this input.',
        'Its logged contents lack it before the failing line.',
      ],
    ],
  },
  {
    name: 'shape-mismatch',
    pattern:
      /size mismatch|shapes? cannot be multiplied|must match the size|is invalid for input of size|could not be broadcast/,
    category: 'data',
    causes: [
      ['A stride or pooling step floors an odd size.', 'An input size that divides evenly turns the loop green.'],
      ['Two axes are in the wrong order.', 'The logged shapes hold the same sizes in another order.'],
      [
        "The config does not describe the checkpoint's weights.",
        "A weight's stored shape differs from the one that the config gives.",
      ],
    ],
  },
  {
    name: 'non-finite',
    pattern: /\bNaN\b|\bnan\b|overflow encountered|ZeroDivisionError|divi(de|sion) by zero/,
    category: 'data',
    causes: [
      ['A value overflows a 16-bit float.', 'In 32-bit floats the loop is green.'],
      ['A divisor, root or logarithm gets zero or a missing value.', 'Its logged input is zero, negative or missing.'],
    ],
  },
  {
    name: 'out-of-memory',
    pattern: /out of memory|MemoryError|\bENOMEM\b|OOMKilled/i,
    category: 'environment',
    causes: [
      ['One step needs more memory than there is.', 'Half the batch or input turns the loop green.'],
      ['Something is kept alive from one iteration to the next.', 'Logged memory use grows with each iteration.'],
    ],
  },
  {
    name: 'connection',
    pattern: /ECONNREFUSED|ECONNRESET|ENOTFOUND|EADDRINUSE|Connection (refused|reset)|address already in use/i,
    category: 'integration',
    causes: [
      [
        'The service is not ready yet, or an earlier one still holds its port.',
        'Waiting for it, or a free port, turns the loop green.',
      ],
      [
        'The host or port comes from a wrong setting.',
        'The logged address is not the one that the service listens on.',
      ],
    ],
  },
  {
    name: 'timeout',
    pattern: /timed? ?out|deadline exceeded|deadlock|DATA RACE/i,
    category: 'state',
    causes: [
      ['Two tasks wait for each other, or race.', 'With one worker the loop is green.'],
      ['An error path never settles what is being waited for.', 'A log line in that path prints before the hang.'],
    ],
  },
  {
    name: 'file-access',
    pattern: /ENOENT|FileNotFoundError|No such file|EACCES|Permission denied/i,
    category: 'environment',
    causes: [
      ['A relative path is taken from another working folder.', 'An absolute path turns the loop green.'],
      [
        "The file's name, letter case or permissions differ here.",
        'Listing its folder from the loop shows the difference.',
      ],
    ],
  },
  {
    name: 'parsing',
    pattern: /JSONDecodeError|is not valid JSON|Unexpected (token|end of JSON)|UnicodeDecodeError|invalid character/,
    category: 'data',
    causes: [
      [
        'The input is not in the expected format: an error page, or cut short.',
        'Its first and last bytes, logged, show that.',
      ],
      ['It has another encoding, or a byte order mark.', 'The same text saved as plain UTF-8 turns the loop green.'],
    ],
  },
  {
    name: 'authentication',
    pattern: /\b40[13]\b.{0,20}(Unauthori[sz]ed|Forbidden)|invalid (api key|credentials)|CERTIFICATE_VERIFY_FAILED/i,
    category: 'integration',
    causes: [
      ['The credential is missing from this environment, or has expired.', 'The same request with a new one succeeds.'],
      ['A proxy or redirect changes the request on its way.', 'A direct request to the final address succeeds.'],
    ],
  },
  {
    name: 'recursion',
    pattern: /RecursionError|Maximum call stack|stack overflow/i,
    category: 'logic',
    causes: [['The data has a cycle, or the base case is never reached.', 'The logged arguments repeat.']],
  },
  {
    name: 'wrong-result',
    pattern: /AssertionError|assertion failed|--- FAIL|^not ok /im,
    category: 'logic',
    causes: [
      ['A recent change altered what the code computes.', 'Bisecting finds a commit at which the loop turns red.'],
      ['An edge of the input, such as an empty or last item, is mishandled.', 'An input without that edge is green.'],
      [
        'The test depends on state that something else leaves behind.',
        'Run on its own, in a clean folder, it is green.',
      ],
    ],
  },
];

interface Recognised {
  tags: string[];
  category: Category | null;
  causes: HypothesisDraft[];
}

/** Likely causes of the well-known errors that a text holds. */
export function recogniseErrors(text: string): Recognised {
  const matches = KNOWN_ERRORS.filter(({ pattern }) => pattern.test(text));
  return {
    tags: matches.map(({ name }) => name),
    category: matches[0]?.category ?? null,
    causes: matches.flatMap(({ causes }) => causes.map(([statement, prediction]) => ({ statement, prediction }))),
  };
}
