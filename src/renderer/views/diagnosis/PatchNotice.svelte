<!-- @component Says, among the inputs, what becomes of the runtime patch, whose editor may be out of sight. -->
<script lang="ts">
  import Button from '../../components/Button.svelte';
  import Notice from '../../components/Notice.svelte';
  import { prettyJson } from '../../components/text.ts';
  import { hasPatch, restorePatch } from './draft.ts';
  import { session } from './session.svelte.ts';

  const { draft } = $derived(session);
</script>

{#if hasPatch(draft)}
  <Notice tone="warn">
    A runtime patch changes how this candidate runs.
    <div><Button onclick={() => (draft.patch = prettyJson({}))}>Remove the patch</Button></div>
  </Notice>
{:else if draft.patchSetAside}
  <Notice>
    The runtime patch was for {draft.patchOwner}, so it is left out.
    <div><Button onclick={() => restorePatch(draft)}>Apply it to this candidate</Button></div>
  </Notice>
{/if}
