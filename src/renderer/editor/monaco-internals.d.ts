// Monaco declares no types for these. They are imported only to load it in slices.
declare module 'monaco-editor/base/*';
declare module 'monaco-editor/editor/common/*';
declare module 'monaco-editor/platform/*';
