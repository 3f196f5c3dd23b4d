<!-- @component Monaco, loaded on first use: JSON with a schema, WGSL with markers, or read-only source. -->
<script lang="ts">
  import type { editor } from 'monaco-editor/editor';
  import EditorFrame from './EditorFrame.svelte';
  import type { Monaco } from './load-monaco.ts';
  import type { Language, Marker } from './types.ts';

  interface Props {
    label: string;
    value: string;
    language?: Language;
    /** A JSON Schema, for completion, hovers and errors. */
    schema?: object;
    markers?: readonly Marker[];
    readonly?: boolean;
    /** A line to highlight and scroll to, from 1. */
    line?: number;
    /** Any CSS height. The default needs a parent that has one. */
    height?: string;
    /** Called on Ctrl+Enter, or Command+Enter. */
    onsubmit?: () => void;
  }

  let {
    label,
    value = $bindable(),
    language = 'json',
    schema,
    markers = [],
    readonly = false,
    line,
    height = '100%',
    onsubmit,
  }: Props = $props();

  let open = $state.raw<{ monaco: Monaco; view: editor.IStandaloneCodeEditor; model: editor.ITextModel } | null>(null);

  function create(monaco: Monaco, element: HTMLElement): () => void {
    const model = monaco.createModel(value, language);
    const view = monaco.editor.create(element, { ...monaco.editorOptions(), model });
    model.onDidChangeContent(() => readonly || (value = model.getValue()));
    view.onKeyDown((event) => {
      if (!onsubmit || event.code !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      event.stopPropagation();
      onsubmit();
    });
    open = { monaco, view, model };
    return () => {
      open = null;
      view.dispose();
      model.dispose();
    };
  }

  $effect(() => {
    if (!open || open.model.getValue() === value) return;
    // As an edit, so that the user can undo it.
    open.model.pushStackElement();
    open.model.pushEditOperations(null, [{ range: open.model.getFullModelRange(), text: value }], () => null);
    open.view.setPosition({ lineNumber: 1, column: 1 });
  });
  $effect(() =>
    open?.view.updateOptions({ readOnly: readonly, ariaLabel: label, wordWrap: language === 'json' ? 'on' : 'off' }),
  );
  $effect(() => open?.monaco.editor.setModelLanguage(open.model, language));
  $effect(() => schema && open?.monaco.setSchema(open.model, $state.snapshot(schema)));
  $effect(() => open?.monaco.setMarkers(open.model, markers));
  $effect(() => {
    if (!open || !line) return;
    const range = { startLineNumber: line, startColumn: 1, endLineNumber: line, endColumn: 1 };
    const options = { isWholeLine: true, className: 'marked-line' };
    const decorations = open.view.createDecorationsCollection([{ range, options }]);
    open.view.revealLineInCenter(line);
    return () => decorations.clear();
  });
</script>

<EditorFrame {height} {create} />

<style>
  :global(.monaco-editor .marked-line) {
    background: var(--warn-tint);
    box-shadow: inset 2px 0 var(--warn);
  }
</style>
