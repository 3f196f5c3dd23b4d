import type { Artifact } from '../../formats/artifact.ts';
import type { Folder } from '../../formats/byte-source.ts';
import { MANIFEST_FILE } from '../../formats/rdrr/manifest.ts';
import type { Tokenizer } from '../model.ts';
import { Settings } from '../settings/settings.ts';
import { folderTokenizer } from './from-folder.ts';
import { ggufTokenizer } from './from-gguf.ts';

/** Needs no weights, so it also serves an architecture that we cannot run. */
export async function loadTokenizer(artifact: Artifact): Promise<Tokenizer> {
  if (artifact.format === 'gguf') return ggufTokenizer(artifact);
  if (artifact.format === 'safetensors') {
    const config = new Settings('config.json', artifact.config ?? {});
    return folderTokenizer(artifact.folder, {
      bosId: config.tokenIds('bos_token_id')[0],
      eosId: config.tokenIds('eos_token_id')[0],
    });
  }
  const manifest = new Settings(MANIFEST_FILE, artifact.manifest ?? {});
  const tokenizer = manifest.section('tokenizer');
  const stated = (key: string): boolean | undefined => (tokenizer.has(key) ? tokenizer.flag(key, false) : undefined);
  const jsonFile = tokenizer.text('file', 'tokenizer.json');
  return folderTokenizer(siblingsOf(artifact.folder, jsonFile), {
    jsonFile,
    sentencePieceFile: tokenizer.text('sentencepieceModel', 'tokenizer.model'),
    bosId: tokenizer.tokenIds('bosTokenId')[0],
    eosId: manifest.tokenIds('eos_token_id')[0],
    addsBos: stated('addBosToken'),
    addsEos: stated('addEosToken'),
  });
}

/** A manifest may name a tokenizer in a subfolder. Its config and its chat template are then beside it there. */
function siblingsOf(folder: Folder, file: string): Folder {
  const subfolder = file.slice(0, file.lastIndexOf('/') + 1);
  return { ...folder, open: (name) => folder.open(name.includes('/') ? name : subfolder + name) };
}
