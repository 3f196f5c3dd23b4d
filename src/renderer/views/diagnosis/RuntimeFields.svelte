<script lang="ts">
  import { RUNTIME_TITLES, RUNTIMES } from '../../../core/runtime/runtimes.ts';
  import Field from '../../components/Field.svelte';
  import { machine } from '../../shell/machine.svelte.ts';
  import type { RequestDraft } from './draft.ts';

  let { draft = $bindable() }: { draft: RequestDraft } = $props();

  machine.lookOnce();

  const { runtime } = $derived(draft);
  const place = $derived(
    runtime === 'llama.cpp' ? 'Its folder, its build tree, or one of its programs.' : 'The Python that has it.',
  );
</script>

<div class="columns" style:--column="180px">
  <Field label="Runtime" hint="What runs a candidate model. Faultline records each of its tensors.">
    <select bind:value={draft.runtime} onchange={() => (draft.followsModel = false)}>
      <option value="">Faultline's own engine</option>
      {#each RUNTIMES as name (name)}
        <option value={name}>{RUNTIME_TITLES[name]}{machine.lacks(name) ? ' (not found)' : ''}</option>
      {/each}
    </select>
  </Field>
  {#if runtime}
    <Field label="Where it is" hint={place}>
      <input
        placeholder={machine.lacks(runtime) ? 'Not found: give its path' : 'The one that was found'}
        spellcheck="false"
        bind:value={draft.program}
      />
    </Field>
  {/if}
  {#if runtime === 'llama.cpp'}
    <Field label="Flags" hint="Those that you give llama.cpp when it answers wrongly.">
      <input placeholder="Such as -ngl 99 -fa on" spellcheck="false" bind:value={draft.flags} />
    </Field>
  {:else if runtime === 'onnx'}
    <Field label="Provider" hint="ONNX Runtime's execution provider, such as CUDA or CoreML.">
      <input placeholder="CPU" spellcheck="false" bind:value={draft.provider} />
    </Field>
  {/if}
</div>
