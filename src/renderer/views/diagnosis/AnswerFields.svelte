<!-- @component The fields that only a server's address, or pasted text, needs. -->
<script lang="ts">
  import { isAddress, TEXT_PREFIX } from '../../../core/diagnosis/server/address.ts';
  import { budgetInWords } from '../../../core/diagnosis/server/server.ts';
  import Field from '../../components/Field.svelte';
  import type { RequestDraft } from './draft.ts';

  let { draft = $bindable() }: { draft: RequestDraft } = $props();
</script>

{#if isAddress(draft.candidate)}
  <p class="muted small">
    Faultline sends it {budgetInWords({ promptTokens: draft.promptTokens ?? undefined })}, and asks first if it is
    another machine. A key is read from FAULTLINE_API_KEY.
  </p>
  <div class="columns">
    <Field label="Served model" hint="The server's name for it, where it has several.">
      <input spellcheck="false" bind:value={draft.servedModel} />
    </Field>
    <Field label="Seed" hint="Another seed asks other prompts.">
      <input type="number" min="0" max={2 ** 31 - 1} step="1" placeholder="0" bind:value={draft.seed} />
    </Field>
    <Field label="Timeout" hint="In seconds, for each answer.">
      <input type="number" min="1" max="86400" step="1" placeholder="Default" bind:value={draft.timeout} />
    </Field>
  </div>
{:else if draft.candidate.startsWith(TEXT_PREFIX)}
  <Field label="Answer" hint="What the model wrote, or the server's whole response. Give its prompt below.">
    <textarea
      rows="4"
      spellcheck="false"
      bind:value={() => draft.candidate.slice(TEXT_PREFIX.length), (text) => (draft.candidate = TEXT_PREFIX + text)}
    ></textarea>
  </Field>
{/if}
