<!-- @component A manifest or an index that came without its shards, and the loose shards that may yet be its own. -->
<script lang="ts">
  import { originalName } from '../../../core/formats/file-names.ts';
  import { MANIFEST_FILE } from '../../../core/formats/rdrr/manifest.ts';
  import type { LibraryEntry } from '../../../core/integrity/library-entry.ts';
  import Button from '../../components/Button.svelte';
  import Notice from '../../components/Notice.svelte';
  import { api } from '../../host/api.ts';
  import { baseName } from '../../host/paths.ts';
  import { notifyError } from '../../shell/toasts.svelte.ts';
  import { showAndCheck } from './adding.ts';
  import { models } from './models.svelte.ts';

  const { entry }: { entry: LibraryEntry } = $props();

  const name = $derived(baseName(entry.path));
  const unmatched = $derived.by(() => {
    if (originalName(name) !== MANIFEST_FILE) return [];
    return models.entries?.filter(
      ({ lastCheck }) => lastCheck?.format === 'rdrr' && lastCheck.verdict === 'inconclusive',
    );
  });

  function join({ id }: LibraryEntry): void {
    api.library.joinList(id, entry.id).then((joined) => showAndCheck([joined]), notifyError);
  }
</script>

<Notice prominent role="status" tone="neutral" title="Waiting for its shards">
  {name} only lists a model's shards. Drop them anywhere, and those that match it are checked against it.
</Notice>
{#each unmatched ?? [] as shards (shards.id)}
  <Notice tone="warn">
    Nothing in {shards.id} matches a hash in {name}, so it is either damaged or another model's.
    {#snippet actions()}<Button onclick={() => join(shards)}>It is this model's: check {shards.id}</Button>{/snippet}
  </Notice>
{/each}
