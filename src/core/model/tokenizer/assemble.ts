import { requireWithinLimit } from '../../formats/limits.ts';
import type { Tokenizer } from '../model.ts';
import { renderChat } from './chat-template.ts';

/** What turns text into token IDs and back, whatever file it came from. */
export interface Codec {
  /** By ID. An ID without a token is a hole. */
  pieces: readonly (string | undefined)[];
  specialIds: ReadonlySet<number>;
  /** Without what goes around a text, such as BOS. */
  encode(text: string, splitSpecialTokens: boolean): number[];
  /** Every ID has a token, and there is at least one. */
  decode(ids: number[]): string;
}

interface TokenizerSettings {
  /** What is put before and after a text. */
  prefix: number[];
  suffix: number[];
  bosId: number | null;
  eosId: number | null;
  chatTemplate: string | null;
  /** What a chat template may refer to besides `bos_token` and `eos_token`, such as `pad_token`. */
  namedTokens: Record<string, string | undefined>;
}

export function assembleTokenizer(codec: Codec, settings: TokenizerSettings): Tokenizer {
  const { pieces } = codec;
  const { prefix, suffix, bosId, eosId, chatTemplate } = settings;
  const namedTokens = { bos_token: pieces[bosId ?? -1], eos_token: pieces[eosId ?? -1], ...settings.namedTokens };
  return {
    size: pieces.length,
    bosId,
    eosId,
    specialIds: codec.specialIds,
    chatTemplate,
    encode(text, { addSpecialTokens = true, splitSpecialTokens = false } = {}) {
      requireWithinLimit('promptCharacters', text.length, 'The length of the prompt, in characters');
      const ids = codec.encode(text, splitSpecialTokens);
      return addSpecialTokens ? [...prefix, ...ids, ...suffix] : ids;
    },
    decode(ids) {
      const known = ids.filter((id) => pieces[id] !== undefined);
      return known.length > 0 ? codec.decode(known) : '';
    },
    piece: (id) => pieces[id],
    renderChat: (messages, template) => renderChat(template ?? chatTemplate, messages, namedTokens),
  };
}
