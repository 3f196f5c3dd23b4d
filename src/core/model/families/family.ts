import type { StoredTensor } from '../../formats/artifact.ts';
import type { Decoder } from '../graph/decoder.ts';
import type { Settings } from '../settings/settings.ts';

export interface Family {
  /** Also its `general.architecture` in GGUF, unless `gguf` names another. */
  name: string;
  /** For people. */
  title: string;
  /** Its values of `model_type` in config.json. */
  modelTypes: readonly string[];
  /** The one `quant_method` whose packed weights it reads. */
  quantMethod?: string;
  /** By a patch's key: what its config.json calls the setting, for explanations to quote. */
  configKeys?: Readonly<Record<string, string>>;
  /** Reads config.json, with the defaults that Transformers has for absent keys. */
  read(config: Settings): Decoder;
  gguf?: GgufDialect;
}

/** How a family's GGUF files go beyond the common keys. `read` is given their settings in config.json's terms. */
export interface GgufDialect {
  /** Where its files bear another family's architecture: that name, and the key that is above zero only in these. */
  within?: { architecture: string; key: string };
  /** The GGUF key of each further config.json key. Where one is lost, only `assume` gives it a default. */
  keys?: Readonly<Record<string, string>>;
  /** GGUF keys that `assume` reads, or that llama.cpp ignores in this family. */
  otherKeys?: readonly string[];
  /** What llama.cpp takes for granted or works out, in config.json's terms. It overrules what the file has `stated`. */
  assume?(stated: Settings, file: GgufContents): Record<string, unknown>;
}

export interface GgufContents {
  /** In GGUF's terms, without the architecture. */
  keys: Settings;
  tensors: ReadonlyMap<string, StoredTensor>;
}
