const PREFIX = 'faultline.draft.';

/** Drafts too long for the browser's storage. They still outlive their view. */
// eslint-disable-next-line svelte/prefer-svelte-reactivity -- read only when a draft is made
const oversized = new Map<string, string>();

/**
 * A form's fields, which outlive its view and a reload: `bind:value={draft.value.title}`. They are JSON, at any depth.
 * Only the edited ones are kept, so the rest follow `initial` when the form is next made. They may hold secrets, so
 * they go when the window is closed.
 */
export class Draft<Fields extends object> {
  value: Fields;
  readonly #key: string;
  /** As JSON. */
  #unedited: string;

  /** `key` names the form and what it is about: `close.${investigation.id}`. */
  constructor(key: string, initial: Fields) {
    this.#key = PREFIX + key;
    this.#unedited = JSON.stringify(initial);
    const edits = oversized.get(this.#key) ?? sessionStorage.getItem(this.#key) ?? '{}';
    this.value = $state({ ...JSON.parse(this.#unedited), ...JSON.parse(edits) });
    $effect.root(() => {
      $effect(() => this.#store());
    });
  }

  /** Puts the fields back as they began. */
  reset(): void {
    this.value = JSON.parse(this.#unedited);
  }

  /** What the fields hold has been saved elsewhere: they stay as they are, and no longer count as edits. */
  markSaved(): void {
    this.#unedited = JSON.stringify(this.value);
    this.#store();
  }

  #store(): void {
    const unedited = JSON.parse(this.#unedited);
    const edited = Object.entries(this.value).filter(
      ([name, value]) => JSON.stringify(value ?? null) !== JSON.stringify(unedited[name] ?? null),
    );
    const edits = JSON.stringify(Object.fromEntries(edited.map(([name, value]) => [name, value ?? null])));
    oversized.delete(this.#key);
    sessionStorage.removeItem(this.#key);
    if (edited.length === 0) return;
    try {
      sessionStorage.setItem(this.#key, edits);
    } catch {
      oversized.set(this.#key, edits);
    }
  }
}
