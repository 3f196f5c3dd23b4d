import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openArtifact } from '../../src/core/formats/open-artifact.ts';
import { loadTokenizer } from '../../src/core/model/tokenizer/load-tokenizer.ts';
import { runConvert } from '../../src/main/convert/run-convert.ts';
import { locate } from '../../src/main/files/disk.ts';
import { runCheck } from '../../src/main/integrity/run-check.ts';
import { errorsOf } from '../support/artifacts.ts';
import { modelPath, PROMPT, temporaryFolder } from '../support/fixtures.ts';

/** A folder whose `model` is one family, and the conversion of another, with another tokenizer, over it. */
export async function replacement(to: string) {
  const shardSize = to === 'rdrr' ? 1_000_000 : undefined;
  const outIn = (folder: string) => join(folder, 'model');
  const notesIn = (folder: string) => join(to === 'rdrr' ? outIn(folder) : folder, 'notes.txt');
  const request = (folder: string, family = 'gpt2') => ({
    source: modelPath(family),
    to,
    type: 'F16',
    out: outIn(folder),
    shardSize,
    overwrite: true,
  });

  const folders = { old: temporaryFolder(), new: temporaryFolder() };
  await runConvert(request(folders.old, 'gemma3'));
  await runConvert(request(folders.new));
  for (const folder of Object.values(folders)) writeFileSync(notesIn(folder), 'mine');
  const identities = { old: await identity(outIn(folders.old)), new: await identity(outIn(folders.new)) };

  /** Which model the folder holds. It must be whole, and the user's file must be there. */
  async function heldModel(folder: string) {
    expect(readFileSync(notesIn(folder), 'utf8')).toBe('mine');
    const found = await identity(outIn(folder));
    expect(Object.values(identities)).toContain(found);
    return found === identities.old ? 'old' : 'new';
  }

  return {
    request,
    heldModel,
    withOldModel() {
      const folder = temporaryFolder();
      cpSync(folders.old, folder, { recursive: true });
      return folder;
    },
    /** As a conversion that was never disturbed leaves it: with its report, and nothing more. */
    async expectTidy(folder: string, which: 'old' | 'new') {
      expect(listing(folder)).toEqual(listing(folders[which]));
      const { verdict, conversion } = await runCheck({ path: outIn(folder) });
      expect([verdict, conversion.complete]).toEqual(['intact', true]);
    },
  };
}

export const listing = (folder: string) => readdirSync(folder, { recursive: true }).sort();

/** A hash of the tensors of a model that passes its check, and of what its tokenizer does. */
async function identity(path: string) {
  expect(errorsOf(await runCheck({ path }))).toEqual([]);
  const artifact = await openArtifact(await locate(path));
  const tokenizer = await loadTokenizer(artifact);
  const hash = createHash('sha256');
  for (const { name, bytes } of artifact.tensors.values()) hash.update(name).update(await bytes.read(0, bytes.size));
  return hash.update(JSON.stringify([tokenizer.encode(PROMPT), tokenizer.chatTemplate, tokenizer.eosId])).digest('hex');
}
