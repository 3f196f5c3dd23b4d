import { printableJson } from '../core/plain-text.ts';

const ITEMS_IN_A_PIECE = 200;
/** As deep as the lists of a reply's `result`. */
const DEPTH = 2;

/** `printableJson` in pieces, so that the text of a list of 100,000 tensors is never in memory at once. */
export function* jsonPieces(value: unknown, depth = DEPTH): Generator<string> {
  if (Array.isArray(value) && value.length > ITEMS_IN_A_PIECE) {
    for (let first = 0; first < value.length; first += ITEMS_IN_A_PIECE) {
      yield (first === 0 ? '[' : ',') + printableJson(value.slice(first, first + ITEMS_IN_A_PIECE)).slice(1, -1);
    }
    yield ']';
  } else if (depth > 0 && value instanceof Object && Object.getPrototypeOf(value) === Object.prototype) {
    const fields = Object.entries(value).filter(([, field]) => field !== undefined && typeof field !== 'function');
    yield '{';
    for (const [index, [key, field]] of fields.entries()) {
      yield `${index === 0 ? '' : ','}${printableJson(key)}:`;
      yield* jsonPieces(field, depth - 1);
    }
    yield '}';
  } else {
    yield printableJson(value);
  }
}
