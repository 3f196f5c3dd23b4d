import type { EncodeOptions, Tokenizer } from '../model.ts';
import { badPatch } from './bad-patch.ts';
import type { TokenizerPatch } from './schema.ts';

const BOS_COUNT = { none: 0, once: 1, twice: 2 };

export function patchTokenizer(tokenizer: Tokenizer, patch: TokenizerPatch): Tokenizer {
  const { size, eosId, specialIds } = tokenizer;
  const bosId = patch.bosId ?? tokenizer.bosId;
  const chatTemplate = patch.chatTemplate ?? tokenizer.chatTemplate;
  if (patch.bos && patch.bos !== 'none' && bosId === null) {
    throw badPatch('it sets tokenizer.bos, but the tokenizer has no BOS token. Give tokenizer.bosId too.');
  }
  if (patch.appendEos && eosId === null) throw badPatch('it sets tokenizer.appendEos, but there is no EOS token.');

  function encode(text: string, options: EncodeOptions = {}): number[] {
    const spaced = { add: ` ${text}`, strip: text.replace(/^ +/, ''), keep: text }[patch.leadingSpace ?? 'keep'];
    const splitSpecialTokens = patch.splitSpecialTokens ?? options.splitSpecialTokens;
    let ids = tokenizer.encode(spaced, { ...options, splitSpecialTokens });
    for (const rule of patch.rewrite ?? []) ids = replaceRuns(ids, rule.from, rule.to);
    if (patch.bos) {
      const textStart = ids.findIndex((id) => id !== bosId);
      ids = [...Array(BOS_COUNT[patch.bos]).fill(bosId), ...(textStart < 0 ? [] : ids.slice(textStart))];
    }
    return patch.appendEos && eosId !== null ? [...ids, eosId] : ids;
  }

  return {
    size,
    bosId,
    eosId,
    specialIds,
    chatTemplate,
    encode,
    decode: (ids) => tokenizer.decode(ids),
    piece: (id) => tokenizer.piece(id),
    renderChat: (messages, template) => tokenizer.renderChat(messages, template ?? patch.chatTemplate),
  };
}

function replaceRuns(ids: readonly number[], from: readonly number[], to: readonly number[]): number[] {
  const replaced: number[] = [];
  for (let index = 0; index < ids.length;) {
    const found = from.every((id, offset) => ids[index + offset] === id);
    replaced.push(...(found ? to : [ids[index]]));
    index += found ? from.length : 1;
  }
  return replaced;
}
