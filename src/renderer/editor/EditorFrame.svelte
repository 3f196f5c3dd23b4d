<!-- @component Loads Monaco, keeps its theme, and hands it an element to draw in. -->
<script lang="ts">
  import { untrack } from 'svelte';
  import ErrorNotice from '../components/ErrorNotice.svelte';
  import { loadMonaco, type Monaco } from './load-monaco.ts';

  interface Props {
    height: string;
    /** Returns what disposes of the editor. */
    create: (monaco: Monaco, element: HTMLElement) => () => void;
  }

  const { height, create }: Props = $props();
</script>

<div class="frame" style:height>
  {#await loadMonaco()}
    <p class="muted small">Loading the editor…</p>
  {:then monaco}
    <div
      class="editor"
      {@attach () => monaco.applyTheme()}
      {@attach (element) => untrack(() => create(monaco, element))}
    ></div>
  {:catch error}
    <ErrorNotice {error} />
  {/await}
</div>

<style>
  .frame {
    position: relative;
    min-height: 0;
    background: var(--surface-raised);
  }

  .editor {
    position: absolute;
    inset: 0;
  }

  p {
    padding: var(--space-2) var(--space-4);
  }
</style>
