import type { Decoder } from '../graph/decoder.ts';
import type { Settings } from '../settings/settings.ts';

export interface Family {
  /** Also its `general.architecture` in GGUF. */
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
  /** What llama.cpp takes for granted, in config.json's terms. `stated` is what the GGUF file says, in the same terms. */
  ggufAssumptions?(stated: Settings): Record<string, unknown>;
}
