// What a credential looks like. Every pattern is bounded or anchored at a word's start, so a scan is linear.

/** Characters [start, end) of a text. */
export type TextSpan = [start: number, end: number];

const VENDOR_KEYS = [
  /sk-(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z\d]{16})[\w-]{20,}/,
  /sk-[A-Za-z]{32,}/,
  /[sr]k_(?:live|test)_[A-Za-z\d]{10,}/,
  /(?:gh[pousr]|hf|npm|gsk|r8|whsec|shp(?:at|ca|pa|ss)|do[por]_v1|lin_api|api_org|ntn|sbp)_[A-Za-z\d]{20,}/,
  /(?:github_pat|dckr_pat|wandb_v1|hf_oauth)_[\w-]{20,}/,
  /(?:glpat|glrt|gldt|nvapi|GOCSPX|sq0atp|sq0csp|pypi-Ag\w{2}|AGE-SECRET-KEY)-?[\w-]{20,}/,
  /(?:xai|pplx|tvly)-[A-Za-z\d]{30,}/,
  /(?:xox[abeprs]|xapp)-[A-Za-z\d-]{10,}/,
  /(?:AKIA|ASIA|ABIA|ACCA)[A-Z\d]{16}\b/,
  /AIza[\w-]{30,}/,
  /(?:ya29|hvs|hvb)\.[\w-]{20,}/,
  /SG\.[\w-]{16,}\.[\w-]{16,}/,
  /(?:SK|key-|dapi)[a-f\d]{32}\b/,
  /(?<![\w-]{4})eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/,
  /\d{8,10}:AA[\w-]{30,}/,
];

/** A key may follow an escape that is written out, as in "\nsk-…" or "%3Dghp_…". */
const WORD_START = String.raw`(?<=^|[^A-Za-z\d]|\\[nrt]|%[\dA-F]{2}|\[[\d;]{0,12}m)`;

export const PRIVATE_KEY_BEGIN = /-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----/;
export const PRIVATE_KEY_END = /-----END [A-Z ]{0,30}-----/;

/** Credentials by their shape alone. The secret is group 1. */
const SHAPES = [
  new RegExp(`${WORD_START}(${VENDOR_KEYS.map((key) => key.source).join('|')})`, 'dg'),
  new RegExp(`(${PRIVATE_KEY_BEGIN.source}[^]*?(?:${PRIVATE_KEY_END.source}|$))`, 'dg'),
  /:\/\/[^\s/:]{0,200}:([^\s/]{1,500})@/dg,
  // A password may hold / and @, so it runs to the last @. A port, or a variable in its place, is no password.
  /:\/\/[^\s/:@[]{0,200}:(?!(?<=(?:https?|wss?):\/\/[^\s/:]{0,200}:)\d{1,5}[/?#]|(?:\$\w+|\$?\{[\w:]*\})[/@])(\S{1,500})@/dg,
  // A key in place of a user's name, as in a Sentry DSN.
  /https?:\/\/((?=[\w-]{0,500}\d)[\w-]{12,500}|[\w-]{1,500}(?=(?::[^\s/]{0,500})?@[^\s/]{0,200}sentry))(?::[^\s/]{0,500})?@/dg,
  /https?:\/\/([\w-]{20,500})@/dg,
  /hooks\.slack\.com\/(?:services|workflows)\/([\w/]{20,})/dg,
  /discord(?:app)?\.com\/api\/webhooks\/([\w/-]{20,})/dg,
  /\/bot(\d{8,10}:[\w-]{30,})/dg,
];

/** Credentials by where they stand. The secret is group 1. */
const PLACES = [
  /\bauthorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:(?:bearer|basic|token|digest|api-?key)[ \t]+)?([^\r\n"'\\]+)/dgi,
  /\bcookie\\?["']?[ \t]*:[ \t]*\\?["']?([^\s"'=]{1,200}=[^\r\n"']+)/dgi,
  /\bBearer[ \t]+((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{12,}=*)/dg,
  /[?&](?:key|sig|signature|token|x-amz-signature|x-goog-signature)=((?!\d+\b)[^\s&"'#]{8,})/dgi,
  /\bcurl\b[^\r\n]{0,1000}?[ \t](?:-u|--user|--proxy-user)[ \t=]*["']?[^\s:]{1,200}:([^\s"']+)/dg,
  /\b(?:mysql\w{0,10}|mariadb)\b[^\r\n]{0,1000}?[ \t]-p["']?([^\s"']+)/dg,
  /\b(?:sshpass|docker login)\b[^\r\n]{0,1000}?[ \t]-p[ \t]*["']?([^\s"']+)/dg,
  /\bmachine\s+\S{1,200}\s+login\s+\S{1,200}\s+password\s+(\S+)/dg,
  /<(?:password|secret|apikey)>([^<]{1,500})<\//dgi,
];

/** `name=`, `"name": ` or `--name `. */
const NAMED =
  /(?<![\w-])(?:(--[\w-]{3,60})[ \t]+(?![-=])|([\w-]{2,80})\\?["']?\]?[ \t]*(?::=|=>|=(?!=)|:(?!:))[ \t]*)/g;
/** An unquoted value ends at the next field of a query, a connection string or a list. */
const VALUE = /"((?:[^"\\\r\n]|\\.)*)"|'([^'\r\n]*)'|\\"([^"\\\r\n]*)\\"|["']?((?:(?![&;,][\w.-]{1,40}=)[^\s"'`])+)/dy;

/** In characters. */
const LONGEST_REREAD_VALUE = 2000;

const KEY_OWNERS = 'api|access|secret|private|account|signing|encryption|master|license|auth|subscription|client';
const TOKEN_OWNERS =
  'access|refresh|auth|oauth|api|id|session|bearer|private|security|secret|csrf|bot|hf|hub|gh|github|gitlab|npm|job';
const MODEL_TOKENS = 'bos|eos|eot|pad|unk|sep|cls|mask|next|first|last|special|stop|start|end|per|max|min|image';
const SECRET_NAME = new RegExp(
  `(?:passw(?:or)?d|passphrase|(?:^|_)secrets?|(?:^|_)credentials?|(?:db|mysql|user|smtp|admin|redis)_(?:pass|pwd)` +
    `|(?:^|_)(?:${KEY_OWNERS})_?key|(?:^|_)(?:${TOKEN_OWNERS})_?token|secret_key_base|sentry_dsn)$`,
);
const MAYBE_SECRET_NAME = /(?:^|_)(?:token|auth|pass|pwd|pat|session_?id)$/;
const MODEL_TOKEN_NAME = new RegExp(`(?:^|_)(?:${MODEL_TOKENS})_token$`);
/** A variable, a placeholder or code that fetches the secret, rather than the secret. */
const REFERENCE =
  /^(?:\$\{?(?:env:)?[A-Z_][A-Z_\d]*\}?|\$\{[\w:]+\}|%\w+%|<REDACTED>|\*+|true|false|null|none|undefined|nil|str|string)$/;
const LOOKUP = /^(?:process\.env|os\.environ|os\.getenv|\$\(|\$\{\{|None\b|True\b|False\b|[[{]$)/;
/** The rest of a line of source that is one call: the function's name, and what follows the call. */
const CALL = /(?:await |new )?([A-Za-z_$][A-Za-z_$.]{0,80})\([^\r\n]{0,200}\)([;,]?)[ \t]{0,20}(?=[\r\n]|$)/y;
const FETCHING_NAME = /\w\.\w|^(?:get|read|load|fetch|ask|prompt|input|parse|decrypt|decode|hash|generate|require)/;
const STRING_LITERAL = /["']([^"'\s]{8,200})["']/dg;

function snakeCase(name: string): string {
  return name
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/[-. ]+/g, '_')
    .toLowerCase();
}

function isReference(value: string): boolean {
  return REFERENCE.test(value.trim().replace(/[,;)]+$/, '')) || LOOKUP.test(value);
}

/** Letters and digits mixed, or longer than a word: not a model's token, a number or a path. */
function looksGenerated(value: string): boolean {
  if (!/^[\w+=-][\w+/=.~-]{7,}$/.test(value) || !/[A-Za-z]/.test(value)) return false;
  return /\d/.test(value) || value.length >= 24;
}

/** Whether a field, flag or variable of this name holds a credential. "token" alone does not say: models have them. */
export function isSecretValue(name: string, value: string): boolean {
  if (value === '' || !/pass|pwd|secret|credential|key|token|auth|cookie|pat|session|dsn/i.test(name)) return false;
  const words = snakeCase(name);
  if (isReference(value) || MODEL_TOKEN_NAME.test(words)) return false;
  if (SECRET_NAME.test(words) || /^[A-Z\d_]+_(?:TOKEN|PASS)$/.test(name)) return true;
  return (MAYBE_SECRET_NAME.test(words) || /^[A-Z\d_]+_KEY$/.test(name)) && looksGenerated(value);
}

function spansOf(text: string, patterns: readonly RegExp[]): TextSpan[] {
  return patterns.flatMap((pattern) =>
    [...text.matchAll(pattern)].flatMap((match) => {
      const span = match.indices?.[1];
      return span && !isReference(match[1]) ? [span] : [];
    }),
  );
}

export function shapedSecrets(text: string): TextSpan[] {
  return spansOf(text, SHAPES);
}

/**
 * Where the value at `start` is code, as in `password = readPassword(args);`, the keys that are written out in it.
 * Otherwise null. A password may have brackets too, so it takes a space before it, and a statement's end or a telling name.
 */
function secretsInCall(text: string, start: number): TextSpan[] | null {
  CALL.lastIndex = start;
  const call = /[ \t]/.test(text[start - 1]) ? CALL.exec(text) : null;
  if (!call || !(call[2] === ';' || FETCHING_NAME.test(call[1]))) return null;
  return spansOf(call[0], [STRING_LITERAL])
    .filter((span) => looksGenerated(call[0].slice(...span)))
    .map(([from, to]) => [start + from, start + to]);
}

export function placedSecrets(text: string): TextSpan[] {
  const spans = spansOf(text, PLACES);
  let examinedTo = 0;
  for (const match of text.matchAll(NAMED)) {
    const name = match[1] ?? match[2];
    const start = match.index + match[0].length;
    if (start < examinedTo || !isSecretValue(name, 'a-generated-value-1')) continue;
    const inCall = secretsInCall(text, start);
    if (inCall) {
      spans.push(...inCall);
      continue;
    }
    VALUE.lastIndex = start;
    const found = VALUE.exec(text)?.indices?.findLast((group) => group !== undefined);
    if (!found) continue;
    const isQuoted = /["']/.test(text[found[0] - 1]);
    const whole = text.slice(...found);
    const value = isQuoted ? whole : whole.replace(/[,;)\]}]{1,4}$/, '');
    if (isReference(whole) || !isSecretValue(name, value)) {
      // A secret may follow inside a short value. Reading a long one again for each name in it would be quadratic.
      if (whole.length > LONGEST_REREAD_VALUE) examinedTo = found[1];
      continue;
    }
    spans.push([found[0], found[0] + value.length]);
    examinedTo = found[0] + value.length;
  }
  return spans;
}
