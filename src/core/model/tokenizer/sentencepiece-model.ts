import type { ByteSource } from '../../formats/byte-source.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { TOKEN_TYPES, type ScoredVocabulary } from './scored-codec.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';

/** Field numbers of SentencePiece's ModelProto and of the messages in it. */
const MODEL = { piece: 1, trainer: 2, normalizer: 3 };
const PIECE = { text: 1, score: 2, type: 3 };
const TRAINER = { modelType: 3 };
const NORMALIZER = { characterMap: 2, addsDummyPrefix: 3, removesExtraSpaces: 4 };
const BPE = 2;

type Field = [number: number, value: number | Uint8Array];

/** Reads a tokenizer.model of the kind that Llama, Mistral and Gemma have: BPE, with no normalization. */
export async function readSentencePieceModel(source: ByteSource): Promise<ScoredVocabulary> {
  const file = source.name;
  requireWithinLimit('headerBytes', source.size, `The size of ${file}, in bytes`);
  const bytes = await source.read(0, source.size);
  const vocabulary: ScoredVocabulary = { pieces: [], scores: [], types: [], addsSpacePrefix: true };
  const text = new TextDecoder('utf-8', { ignoreBOM: true });
  const sections = new Map<number, Map<number, number | Uint8Array>>();
  for (const [number, value] of readFields(bytes, file)) {
    if (typeof value === 'number' || number > MODEL.normalizer) continue;
    const fields = new Map(readFields(value, file));
    sections.set(number, fields);
    if (number !== MODEL.piece) continue;
    const piece = fields.get(PIECE.text);
    vocabulary.pieces.push(piece instanceof Uint8Array ? text.decode(piece.slice()) : '');
    vocabulary.scores.push(Number(fields.get(PIECE.score) ?? 0));
    vocabulary.types.push(Number(fields.get(PIECE.type) ?? TOKEN_TYPES.normal));
    requireWithinLimit('arrayLength', vocabulary.pieces.length, 'The size of the vocabulary');
  }
  const normalizer = sections.get(MODEL.normalizer);
  const characterMap = normalizer?.get(NORMALIZER.characterMap);
  if (sections.get(MODEL.trainer)?.get(TRAINER.modelType) !== BPE) {
    throw unusableTokenizer(file, 'it is not a SentencePiece BPE model');
  }
  const mapsCharacters = characterMap instanceof Uint8Array && characterMap.length > 0;
  if (mapsCharacters || normalizer?.get(NORMALIZER.removesExtraSpaces) !== 0) {
    throw unusableTokenizer(file, 'it normalizes text');
  }
  return { ...vocabulary, addsSpacePrefix: normalizer.get(NORMALIZER.addsDummyPrefix) !== 0 };
}

/** The fields of one Protocol Buffers message. Every 32-bit field of a ModelProto is a float. */
function* readFields(bytes: Uint8Array, file: string): Generator<Field> {
  let at = 0;
  const take = (length: number): Uint8Array => {
    if (!(at + length <= bytes.length)) {
      throw unusableTokenizer(file, 'it is cut short, or is not a SentencePiece model');
    }
    return bytes.subarray(at, (at += length));
  };
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const [byte] = take(1);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  };
  while (at < bytes.length) {
    const tag = varint();
    const [number, wireType] = [Math.floor(tag / 8), tag % 8];
    if (wireType === 0) yield [number, varint()];
    else if (wireType === 2) yield [number, take(varint())];
    else if (wireType === 5) yield [number, new DataView(Uint8Array.from(take(4)).buffer).getFloat32(0, true)];
    else throw unusableTokenizer(file, 'it is not a SentencePiece model');
  }
}
