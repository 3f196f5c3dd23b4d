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
    const view = monaco.editor.createDiffEditor(element, {
      ...monaco.editorOptions(),
      readOnly: true,
      renderOverviewRuler: false,
    });
    view.setModel(models);
    // Monaco drops labels that are given when the editor is made.
    view.updateOptions({ originalAriaLabel: `${label}: before`, modifiedAriaLabel: `${label}: after` });
    return () => {
      view.dispose();
      models.original.dispose();
      models.modified.dispose();
    };
  }
</script>

{#key [original, modified, language]}<EditorFrame {height} {create} />{/key}
