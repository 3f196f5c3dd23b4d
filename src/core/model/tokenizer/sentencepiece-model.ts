import type { ByteSource } from '../../formats/byte-source.ts';
import { requireWithinLimit } from '../../formats/limits.ts';
import { readFields } from '../../formats/protobuf.ts';
import { TOKEN_TYPES, type ScoredVocabulary } from './scored-codec.ts';
import { unusableTokenizer } from './unusable-tokenizer.ts';

/** Field numbers of SentencePiece's ModelProto and of the messages in it. */
const MODEL = { piece: 1, trainer: 2, normalizer: 3 };
const PIECE = { text: 1, score: 2, type: 3 };
const TRAINER = { modelType: 3 };
const NORMALIZER = { characterMap: 2, addsDummyPrefix: 3, removesExtraSpaces: 4 };
const BPE = 2;

/** Reads a tokenizer.model of the kind that Llama, Mistral and Gemma have: BPE, with no normalization. */
export async function readSentencePieceModel(source: ByteSource): Promise<ScoredVocabulary> {
  const file = source.name;
  requireWithinLimit('headerBytes', source.size, `The size of ${file}, in bytes`);
  const bytes = await source.read(0, source.size);
  const fail = (): Error => unusableTokenizer(file, 'it is cut short, or is not a SentencePiece model');
  const vocabulary: ScoredVocabulary = { pieces: [], scores: [], types: [], addsSpacePrefix: true };
  const text = new TextDecoder('utf-8', { ignoreBOM: true });
  const sections = new Map<number, Map<number, number | Uint8Array>>();
  for (const [number, value] of readFields(bytes, fail)) {
    if (typeof value === 'number' || number > MODEL.normalizer) continue;
    const fields = new Map(readFields(value, fail));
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
