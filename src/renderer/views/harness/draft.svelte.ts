import { applyEdits, modify, parse } from 'jsonc-parser';
import { DEFAULT_PROFILE, type Intent } from '../../../core/config/profile.ts';
import type { HarnessInput } from '../../../core/config/request.ts';
import { valueAt } from '../../../core/formats/json.ts';
import { parseJson } from '../../../core/formats/read-json.ts';
import { parsePatch, prettyJson } from '../../components/text.ts';
import { Draft } from '../../shell/draft.svelte.ts';
import { Remembered } from '../../shell/remembered.svelte.ts';

const FIRST_CONFIG = {
  request: { modelId: 'demo', runtimeProfile: 'profiles/default', inferenceInput: { prompt: 'Ada has a green' } },
  run: { surface: 'browser' },
};

interface Texts {
  command: { value: Intent };
  config: { value: string };
  patch: { value: string };
}

/** What the editors hold. The texts are the truth; the form's fields read and edit them in place. */
class HarnessDraft {
  readonly #own: Texts = {
    command: new Remembered<Intent>('harness.command', 'debug'),
    config: new Remembered('harness.config', prettyJson(FIRST_CONFIG)),
    patch: new Remembered('harness.patch', prettyJson({})),
  };
  /** While a past run is shown, the editors hold its texts, and the user's own wait. */
  #ofRun = $state.raw<Draft<Texts> | null>(null);
  readonly #texts = $derived(this.#ofRun?.value ?? this.#own);
  readonly command = $derived(this.#texts.command);
  readonly config = $derived(this.#texts.config);
  readonly patch = $derived(this.#texts.patch);

  /** Throws where a text is not JSON. */
  input(): HarnessInput {
    const runtimeConfig = parsePatch(this.patch.value);
    return { command: this.command.value, config: parseJson(this.config.value, 'The request'), runtimeConfig };
  }

  showRun(id: string, { command, config, runtimeConfig }: HarnessInput): void {
    this.#ofRun = new Draft(`harness.${id}`, {
      command: { value: command },
      config: { value: prettyJson(config) },
      patch: { value: prettyJson(runtimeConfig ?? {}) },
    });
  }

  showOwn(): void {
    this.#ofRun = null;
  }

  /** As far as the config's text can be read. */
  field(...keys: string[]): string | undefined {
    const value = valueAt(parse(this.config.value), keys);
    return typeof value === 'string' ? value : undefined;
  }

  get model(): string {
    return this.field('request', 'modelUrl') ?? this.field('request', 'modelId') ?? '';
  }

  set model(reference: string) {
    this.setField(['request', 'modelUrl'], '');
    this.setField(['request', 'modelId'], reference);
  }

  get profile(): string {
    return this.field('request', 'runtimeProfile') ?? this.field('runtimeProfile') ?? DEFAULT_PROFILE;
  }

  set profile(id: string) {
    this.setField(['runtimeProfile'], '');
    this.setField(['request', 'runtimeProfile'], id);
  }

  /** Keeps the text's comments and layout. An empty value removes the key. */
  setField(keys: string[], value: string): void {
    if (!value && this.field(...keys) === undefined) return;
    const text = this.config.value;
    const formattingOptions = { insertSpaces: true, tabSize: 2 };
    try {
      this.config.value = applyEdits(text, modify(text, keys, value || undefined, { formattingOptions }));
    } catch {
      // The text has something other than an object on the way there, which its editor already marks.
    }
  }
}

export const draft = new HarnessDraft();
