<script lang="ts">
  import { RUNTIME_TITLES, RUNTIMES, type Runtime } from '../../../core/runtime/runtimes.ts';
  import Field from '../../components/Field.svelte';
  import { api } from '../../host/api.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import { session } from './session.svelte.ts';

  let found = $state.raw<Runtime[]>(RUNTIMES);
  api.diagnosis.findRuntimes().then((runtimes) => (found = runtimes), notifyError);

  const { runtime } = $derived(session.draft);
  const place = $derived(
    runtime === 'llama.cpp' ? 'Its folder, its build tree, or one of its programs.' : 'The Python that has it.',
  );
</script>

<div class="columns">
  <Field label="Runtime" hint="What runs a candidate model. Faultline records each of its tensors.">
    <select bind:value={session.draft.runtime}>
      <option value="">Faultline's own engine</option>
      {#each RUNTIMES as name (name)}
        <option value={name}>{RUNTIME_TITLES[name]}{found.includes(name) ? '' : ' (not found)'}</option>
      {/each}
    </select>
  </Field>
  {#if runtime}
    <Field label="Where it is" hint={place}>
      <input
        placeholder={found.includes(runtime) ? 'The one that was found' : 'Not found: give its path'}
        spellcheck="false"
        bind:value={session.draft.program}
      />
    </Field>
  {/if}
  {#if runtime === 'llama.cpp'}
    <Field label="Flags" hint="Those that you give llama.cpp when it answers wrongly.">
      <input placeholder="Such as -ngl 99 -fa on" spellcheck="false" bind:value={session.draft.flags} />
    </Field>
  {:else if runtime === 'onnx'}
    <Field label="Provider" hint="ONNX Runtime's execution provider, such as CUDA or CoreML.">
      <input placeholder="CPU" spellcheck="false" bind:value={session.draft.provider} />
    </Field>
  {/if}
</div>
