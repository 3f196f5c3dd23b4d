<script lang="ts">
  import { wordsOf } from '../../../../core/investigation/loops/command-line.ts';
  import { commandOf, type Loop } from '../../../../core/investigation/loops/loop.ts';
  import { shorten } from '../../../../core/plain-text.ts';
  import Field from '../../../components/Field.svelte';
  import type { ChangeDraft } from './change-draft.ts';

  /** `none` says what is tested where the loop is left as it is. */
  let { change = $bindable(), loop, none }: { change: ChangeDraft; loop: Loop | null; none: string } = $props();

  const TEXTS = {
    env: ['Variable', 'NAME=value'],
    args: ['Arguments', '--flag value'],
    replace: ['New argument', 'Such as the path of a new conversion'],
    patch: ['Patch', '{"model": {"rope": {"theta": 10000}}}'],
  };
  const words = $derived([...new Set(wordsOf((loop && commandOf(loop)) ?? []).slice(1))]);
</script>

<div class="columns" style:--column="180px">
  <Field label="Change">
    <select bind:value={change.kind}>
      <option value="none">{none}</option>
      <option value="env">Set a variable</option>
      <option value="args">Add arguments</option>
      <option value="replace">Replace an argument</option>
      <option value="patch">Patch the runtime config</option>
    </select>
  </Field>
  {#if change.kind === 'replace'}
    <Field label="Old argument">
      <select required bind:value={change.from}>
        {#each words as word (word)}<option value={word}>{shorten(word, 80)}</option>{/each}
      </select>
    </Field>
  {/if}
  {#if change.kind !== 'none'}
    <Field label={TEXTS[change.kind][0]}>
      <input class="mono" required spellcheck="false" placeholder={TEXTS[change.kind][1]} bind:value={change.text} />
    </Field>
  {/if}
</div>
