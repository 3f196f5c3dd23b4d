// Reach this file only through load-monaco.ts: Monaco is several megabytes.
import { editor, MarkerSeverity, Uri } from 'monaco-editor/editor';
import EditorWorker from 'monaco-editor/editor/editor.worker?worker';
import 'monaco-editor/features/register.all';
import 'monaco-editor/languages/definitions/wgsl/register';
import JsonWorker from 'monaco-editor/languages/features/json/json.worker?worker';
import { jsonDefaults } from 'monaco-editor/languages/features/json/register';
import { currentTheme, monospaceFont, tokenColor } from '../shell/theme.svelte.ts';
import type { Language, Marker } from './types.ts';

export { editor };

self.MonacoEnvironment = { getWorker: (_, label) => (label === 'json' ? new JsonWorker() : new EditorWorker()) };

const schemas = new Map<string, object>();
let modelCount = 0;

export function editorOptions(): editor.IEditorOptions & editor.IGlobalEditorOptions {
  return {
    automaticLayout: true,
    autoSurround: 'never',
    hideCursorInOverviewRuler: true,
    fixedOverflowWidgets: true,
    fontFamily: monospaceFont(),
    fontSize: 12,
    lineHeight: 19,
    lineNumbersMinChars: 3,
    minimap: { enabled: false },
    overviewRulerBorder: false,
    padding: { top: 8, bottom: 8 },
    // The default dims the last line's number until it cannot be read.
    renderFinalNewline: 'on',
    renderLineHighlightOnlyWhenFocus: true,
    scrollBeyondLastLine: false,
    scrollbar: { alwaysConsumeMouseWheel: false, verticalScrollbarSize: 10, horizontalScrollbarSize: 10 },
    stickyScroll: { enabled: false },
    // Its pending work rejects, uncaught, when an editor is disposed.
    occurrencesHighlight: 'off',
    // Tab moves on, as everywhere else in the window; Ctrl+M makes it indent.
    tabFocusMode: true,
  };
}

export function createModel(text: string, language: Language): editor.ITextModel {
  const model = editor.createModel(text, language, Uri.parse(`inmemory://faultline/${modelCount++}`));
  model.updateOptions({
    tabSize: 2,
    bracketColorizationOptions: { enabled: false, independentColorPoolPerBracketType: false },
  });
  model.onWillDispose(() => schemas.delete(model.uri.toString()));
  return model;
}

export function setSchema(model: editor.ITextModel, schema: object): void {
  schemas.set(model.uri.toString(), schema);
  jsonDefaults.setDiagnosticsOptions({
    validate: true,
    allowComments: true,
    comments: 'ignore',
    trailingCommas: 'ignore',
    schemaValidation: 'error',
    schemas: [...schemas].map(([uri, schema]) => ({ uri: `${uri}.schema`, fileMatch: [uri], schema })),
  });
}

export function setMarkers(model: editor.ITextModel, markers: readonly Marker[]): void {
  const severities = { error: MarkerSeverity.Error, warning: MarkerSeverity.Warning, info: MarkerSeverity.Info };
  const placed = markers.map(({ line, column = 1, length, message, severity = 'error' }) => ({
    message,
    severity: severities[severity],
    startLineNumber: line,
    endLineNumber: line,
    startColumn: column,
    endColumn: length ? column + length : Number.MAX_SAFE_INTEGER,
  }));
  editor.setModelMarkers(model, 'faultline', placed);
}

/** Colours Monaco with the workbench's tokens. In an effect, it follows the theme. */
export function applyTheme(): void {
  const rule = (token: string, color: `--${string}`): editor.ITokenThemeRule => ({
    token,
    foreground: tokenColor(color),
  });
  editor.defineTheme('faultline', {
    base: currentTheme() === 'dark' ? 'vs-dark' : 'vs',
    inherit: false,
    rules: [
      rule('', '--text'),
      rule('comment', '--text-muted'),
      rule('keyword', '--accent'),
      rule('string.key', '--accent'),
      rule('string', '--good'),
      rule('number', '--warn'),
      rule('annotation', '--bad'),
      rule('variable.predefined', '--good'),
    ],
    colors: {
      'editor.background': tokenColor('--surface-raised'),
      'editor.foreground': tokenColor('--text'),
      'editor.lineHighlightBackground': tokenColor('--surface-sunken'),
      'editorLineNumber.foreground': tokenColor('--text-muted'),
      'editorLineNumber.activeForeground': tokenColor('--text'),
      'editorIndentGuide.background1': tokenColor('--border'),
      'editorWidget.background': tokenColor('--surface-raised'),
      'editorWidget.border': tokenColor('--border-strong'),
      // The defaults are too strong for coloured text. A changed word lies over its line's tint.
      'diffEditor.insertedLineBackground': tokenColor('--good-tint'),
      'diffEditor.removedLineBackground': tokenColor('--bad-tint'),
      'diffEditor.insertedTextBackground': `${tokenColor('--good')}14`,
      'diffEditor.removedTextBackground': `${tokenColor('--bad')}14`,
      focusBorder: tokenColor('--accent'),
    },
  });
  editor.setTheme('faultline');
}
