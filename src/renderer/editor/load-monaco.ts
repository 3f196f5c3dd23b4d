export type Monaco = typeof import('./monaco.ts');

/**
 * Evaluated at once, Monaco would block the window for several hundred milliseconds. Each of these pulls in a slice of
 * it, from the bottom up, as a task of its own. They change only when its code runs, not what runs.
 */
const SLICES = [
  () => import('monaco-editor/base/browser/dom'),
  () => import('monaco-editor/editor/common/config/editorOptions'),
  () => import('monaco-editor/editor/common/model/textModel'),
  () => import('monaco-editor/features/codeEditor/register'),
  () => import('monaco-editor/platform/list/browser/listService'),
  () => import('monaco-editor/features/diffEditor/register'),
  () => import('monaco-editor/editor'),
  () => import('monaco-editor/features/suggest/register'),
  () => import('monaco-editor/features/hover/register'),
  () => import('monaco-editor/features/inlineCompletions/register'),
  () => import('monaco-editor/features/stickyScroll/register'),
];

let loading: Promise<Monaco> | undefined;

export function loadMonaco(): Promise<Monaco> {
  return (loading ??= load());
}

async function load(): Promise<Monaco> {
  for (const loadSlice of SLICES) await loadSlice();
  const monaco = await import('./monaco.ts');
  await warmUp(monaco);
  return monaco;
}

/** The first editor starts Monaco's services and measures its font. A throwaway one does that a step at a time. */
async function warmUp(monaco: Monaco): Promise<void> {
  await nextTask();
  monaco.applyTheme();
  await nextTask();
  const model = monaco.createModel('', 'plaintext');
  await nextTask();
  const view = monaco.editor.create(document.createElement('div'), { ...monaco.editorOptions(), model: null });
  await nextTask();
  view.setModel(model);
  await nextTask();
  view.dispose();
  model.dispose();
}

function nextTask(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve));
}
