import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openModel, resolveModelPath } from '../../../src/main/models/resolve.ts';
import { FAMILIES, modelPath, temporaryFolder } from '../../support/fixtures.ts';
import { AWKWARD_TEXTS, readJson } from '../../support/variants.ts';
import { PUBLISHED, python, record } from './record.ts';

const CHAT = [
  { role: 'user', content: 'Hi' },
  { role: 'assistant', content: ' é ' },
  { role: 'user', content: 'a\nb' },
];

test.skipIf(!python)("gives Transformers' IDs, texts and chats", async () => {
  const folder = temporaryFolder();
  const models = [...FAMILIES.map(modelPath), ...(await Promise.all(PUBLISHED.map((name) => resolveModelPath(name))))];
  const tokenizers = models.map((model, index) => ({
    model,
    texts: AWKWARD_TEXTS,
    out: join(folder, `${index}.json`),
  }));
  await record({ tokenizers });
  for (const { model, out } of tokenizers) {
    const tokenizer = await (await openModel(model)).tokenizer();
    const ids = AWKWARD_TEXTS.map((text) => tokenizer.encode(text));
    const ours = {
      ids,
      split: AWKWARD_TEXTS.map((text) => tokenizer.encode(text, { splitSpecialTokens: true })),
      decoded: ids.map((tokens) => tokenizer.decode(tokens)),
      chat: tokenizer.chatTemplate && tokenizer.renderChat(CHAT),
    };
    expect.soft(ours, model).toEqual(readJson(out));
  }
});
