<script lang="ts">
  import DropZone from '../../components/DropZone.svelte';
  import Page from '../../components/Page.svelte';
  import { navigate } from '../../shell/navigation.svelte.ts';
</script>

<Page title="Faultline" subtitle="Find where a model first goes wrong, name the cause and prove it.">
  <DropZone
    title="Drop a model or a trace"
    hint="Or press to browse."
    onpaths={([candidate]) => navigate('diagnosis', { candidate })}
  />
</Page>
