<!-- @component Two texts compared, read-only. -->
<script lang="ts">
  import EditorFrame from './EditorFrame.svelte';
  import type { Monaco } from './load-monaco.ts';
  import type { Language } from './types.ts';

  interface Props {
    label: string;
    original: string;
    modified: string;
    language?: Language;
    height?: string;
  }

  const { label, original, modified, language = 'plaintext', height = '100%' }: Props = $props();

  function create(monaco: Monaco, element: HTMLElement): () => void {
    const models = {
      original: monaco.createModel(original, language),
      modified: monaco.createModel(modified, language),
    };
    const options = {
      ...monaco.editorOptions(),
      readOnly: true,
      renderOverviewRuler: false,
      originalAriaLabel: `${label}: before`,
      modifiedAriaLabel: `${label}: after`,
    };
    const view = monaco.editor.createDiffEditor(element, options);
    view.setModel(models);
    // Monaco drops the labels as it makes its two editors, so it is given them again.
    view.updateOptions(options);
    return () => {
      view.dispose();
      models.original.dispose();
      models.modified.dispose();
    };
  }
</script>

{#key [original, modified, language]}<EditorFrame {height} {create} />{/key}
