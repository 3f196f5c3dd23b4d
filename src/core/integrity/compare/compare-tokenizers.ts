import { FaultlineError } from '../../errors.ts';
import type { Finding } from '../../formats/finding.ts';
import type { ChatMessage, Model, Tokenizer } from '../../model/model.ts';
import { addsSpace } from '../../model/tokenizer/additions.ts';
import { tryTokenizer } from '../../model/tokenizer/try-tokenizer.ts';
import { advance, type Task } from '../../task.ts';
import { count, list } from '../../wording.ts';

/** Each shows a rule that converters get wrong: digits, runs of spaces, contractions, scripts, byte fallback. */
const AWKWARD_TEXTS = [
  'Hello world',
  'trailing space ',
  'two  spaces,   three\tand a tab',
  'line one\nline two\n\n\n    indented\r\nend\n',
  '1 12 123 1234 12345678 3.14159 1,000 v2.0',
  'a  1  22\n 333',
  "I'm sure they'll say it's DON'T, we'Ve",
  'snake_case camelCase (f(x)) => {a[0]}; // ok?!...',
  'naïve café, über ß',
  '你好，世界。こんにちは 한국어',
  'Привет, мир! مرحبا नमस्ते',
  '🦉 owl 👩‍🔬 ✓',
  'https://example.org/a?b=c&d=%20',
];

const CHATS: ChatMessage[][] = [
  [{ role: 'user', content: 'Hello' }],
  [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: ' What is 2 + 2?\n' },
    { role: 'assistant', content: '4' },
    { role: 'user', content: 'And "3 + 3"?' },
  ],
];

const QUOTED_CHARACTERS = 40;
const MARKERS_TRIED = 16;

/** `carriesTemplate` is false for a format that has no place for a Jinja template. */
export function compareTokenizers(candidate: Tokenizer, source: Tokenizer, carriesTemplate: boolean): Finding[] {
  const vocabulary = compareVocabularies(candidate, source);
  return [
    ...vocabulary,
    ...compareTokenTypes(candidate, source),
    ...compareEnds(candidate, source),
    // Another vocabulary gives other IDs as a matter of course.
    ...(vocabulary.length === 0 ? compareSplitting(candidate, source) : []),
    ...compareTemplates(candidate, source, carriesTemplate),
  ];
}

function mismatch(message: string, severity: Finding['severity'] = 'error'): Finding {
  return { code: 'tokenizer-mismatch', severity, message };
}

function quote(text: string | undefined): string {
  return text === undefined ? 'absent' : JSON.stringify(text);
}

/** GGUF spells the spaces of added tokens as spaces, where the source may have "▁". */
function spelling(tokenizer: Tokenizer, id: number): string | undefined {
  return tokenizer.piece(id)?.replaceAll('▁', ' ');
}

/** Undefined for the fillers with which llama.cpp's converters name the rows that have no token. */
export function realPiece(tokenizer: Tokenizer, id: number): string | undefined {
  const piece = tokenizer.piece(id);
  return piece === `[PAD${id}]` || /^<dummy\d{5}>$/.test(piece ?? '') ? undefined : piece;
}

/** IDs that the source has no token for are padding, whatever the candidate calls them. */
function compareVocabularies(candidate: Tokenizer, source: Tokenizer): Finding[] {
  const changed: number[] = [];
  for (let id = 0; id < source.size; id++) {
    const expected = realPiece(source, id);
    if (expected === undefined || candidate.piece(id) === expected) continue;
    if (spelling(candidate, id) !== spelling(source, id)) changed.push(id);
  }
  if (changed.length === 0) return [];
  const [first] = changed;
  const isShifted = [1, -1].some((shift) => {
    const moved = changed.filter((id) => spelling(candidate, id + shift) === spelling(source, id));
    return moved.length > Math.max(2, 0.9 * changed.length);
  });
  return [
    mismatch(
      `The vocabulary ${isShifted ? 'is offset by one' : 'differs'} in ${count(changed.length, 'token')}: token ${first} is ` +
        `${quote(candidate.piece(first))}, but ${quote(source.piece(first))} in the source. Convert again with the source's tokenizer files.`,
    ),
  ];
}

/** A token whose type differs is harmful where its own text no longer gives the same IDs. */
function compareTokenTypes(candidate: Tokenizer, source: Tokenizer): Finding[] {
  const changed = [...new Set([...source.specialIds, ...candidate.specialIds])].filter((id) => {
    const text = realPiece(source, id);
    if (text === undefined || candidate.specialIds.has(id) === source.specialIds.has(id)) return false;
    return spelling(candidate, id) === spelling(source, id) && !encodesAlike(candidate, source, `a${text}b`);
  });
  const describe = (id: number): { fate: string; severity: Finding['severity'] } => {
    if (!source.specialIds.has(id)) {
      return { fate: 'matched whole, but ordinary text in the source', severity: 'error' };
    }
    // Converters differ on added tokens that the source does not itself mark as special.
    const isSpecial =
      source.encode(source.piece(id) ?? '', { addSpecialTokens: false, splitSpecialTokens: true })[0] !== id;
    if (isSpecial) return { fate: 'cut into pieces, but a special token in the source', severity: 'error' };
    return {
      fate: 'cut into pieces, but an added token in the source, so a text that holds it gets other IDs',
      severity: 'warning',
    };
  };
  const byFate = Map.groupBy(changed, (id) => describe(id).fate);
  return [...byFate].map(([fate, ids]) =>
    mismatch(
      `The token type of ${count(ids.length, 'token')} differs: ${quote(source.piece(ids[0]))} (${ids[0]}) is ${fate}. ` +
        'Mark the same tokens as control or user-defined tokens as the source does.',
      describe(ids[0]).severity,
    ),
  );
}

function encodesAlike(candidate: Tokenizer, source: Tokenizer, text: string): boolean {
  const options = { addSpecialTokens: false };
  return candidate.encode(text, options).join() === source.encode(text, options).join();
}

function compareEnds(candidate: Tokenizer, source: Tokenizer): Finding[] {
  const findings: Finding[] = [];
  const name = (id: number | null): string => (id === null ? 'absent' : `${id} (${quote(source.piece(id))})`);
  const [found, expected] = [candidate, source].map((tokenizer) => tokenizer.encode(''));
  if (found.join() !== expected.join()) {
    const spell = (ids: number[]): string => list(ids.map(name)) || 'nothing';
    const remedy = 'Set add_bos_token and add_eos_token, and the IDs of BOS and EOS, as in the source.';
    findings.push(mismatch(`It adds ${spell(found)} to every text, but the source adds ${spell(expected)}. ${remedy}`));
  }
  // An ID that only one side states changes no text. The stop tokens are compared with the settings.
  for (const [role, key] of [['BOS', 'bosId'] as const, ['EOS', 'eosId'] as const]) {
    if (candidate[key] === null || source[key] === null || candidate[key] === source[key]) continue;
    const message = `${role} is ${name(candidate[key])}, but ${name(source[key])} in the source. Set it to the source's.`;
    findings.push(mismatch(message, 'warning'));
  }
  return findings;
}

function compareSplitting(candidate: Tokenizer, source: Tokenizer): Finding[] {
  const markers = [...source.specialIds].filter((id) => candidate.specialIds.has(id)).slice(0, MARKERS_TRIED);
  const beginnings = [' leading space', ...markers.map((id) => `${source.piece(id)}user\nHi${source.piece(id)}`)];
  const texts = [...AWKWARD_TEXTS, ...beginnings];
  const differing = texts.filter((text) => !encodesAlike(candidate, source, text));
  if (differing.length === 0) return [];
  // Runtimes disagree on where SentencePiece's added space goes, and no setting of a correct file can change that.
  const isKnownQuirk = addsSpace(candidate) && addsSpace(source) && beginnings.includes(differing[0]);
  const [found, expected] = [candidate, source].map((side) => side.encode(differing[0], { addSpecialTokens: false }));
  const at = firstDifference(found, expected);
  const pieces = (ids: number[]): string => JSON.stringify(ids.slice(at, at + 3).map((id) => source.piece(id) ?? id));
  return [
    mismatch(
      `${differing.length} of ${texts.length} test texts get other token IDs. In ${quote(differing[0])}, from token ${at} on, it gives ` +
        `${pieces(found)} and the source ${pieces(expected)}. Check the pre-tokenizer rule, the merges and the leading space.`,
      isKnownQuirk ? 'warning' : 'error',
    ),
  ];
}

function firstDifference<Item>(one: ArrayLike<Item>, other: ArrayLike<Item>): number {
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  return at;
}

function compareTemplates(candidate: Tokenizer, source: Tokenizer, carriesTemplate: boolean): Finding[] {
  if (source.chatTemplate === null) return [];
  if (candidate.chatTemplate === null) {
    return carriesTemplate
      ? [mismatch("The source's chat template was dropped. Add it, or runtimes will guess how to format a chat.")]
      : [mismatch("This format holds no chat template. Have the runtime format chats as the source's does.", 'info')];
  }
  for (const chat of CHATS) {
    const expected = render(source, chat);
    const found = render(candidate, chat);
    // A template may refuse a chat, as some do a system message.
    if (expected === null || found === expected) continue;
    if (found === null) {
      return [mismatch("The chat template fails on a chat that the source's renders. Use the source's.")];
    }
    const from = Math.max(0, firstDifference(found, expected) - QUOTED_CHARACTERS / 4);
    const [given, wanted] = [found, expected].map((text) => quote(text.slice(from, from + QUOTED_CHARACTERS)));
    return [
      mismatch(
        `The chat template renders ${given} where the source's renders ${wanted}. Use the source's template, BOS and EOS.`,
      ),
    ];
  }
  return [];
}

function render(tokenizer: Tokenizer, chat: ChatMessage[]): string | null {
  try {
    return tokenizer.renderChat(chat);
  } catch (error) {
    if (error instanceof FaultlineError) return null;
    throw error;
  }
}

type Side = Pick<Model, 'format' | 'dialect' | 'tokenizer'>;

/** `expected` is the source's tokenizer, or null where that cannot be read. */
export async function compareTokenizersOf(
  candidate: Side,
  source: Side,
  task: Task,
): Promise<{ findings: Finding[]; skipped: string[]; expected: Tokenizer | null }> {
  advance(task, { label: 'Comparing tokenizers' });
  const [found, { tokenizer: expected, problem }] = await Promise.all([tryTokenizer(candidate), tryTokenizer(source)]);
  if (problem) {
    return {
      findings: [],
      skipped: [`The tokenizer, since the source's cannot be read: ${problem.message}`],
      expected,
    };
  }
  if (found.tokenizer) {
    const carriesTemplate = candidate.format !== 'rdrr' && candidate.dialect !== 'ollama';
    return { findings: compareTokenizers(found.tokenizer, expected, carriesTemplate), skipped: [], expected };
  }
  const { code, message } = found.problem;
  if (code.startsWith('unsupported')) return { findings: [], skipped: [`The tokenizer: ${message}`], expected };
  return { findings: [{ code: 'tokenizer-mismatch', severity: 'error', message }], skipped: [], expected };
}
