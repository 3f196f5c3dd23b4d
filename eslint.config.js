import js from '@eslint/js';
import svelte from 'eslint-plugin-svelte';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Imports point one way, towards `core`. */
function layer(files, forbidden, message) {
  return { files, rules: { 'no-restricted-imports': ['error', { patterns: [{ regex: forbidden, message }] }] } };
}

export default defineConfig(
  { ignores: ['out/', 'dist/', '.cache/', 'test-results/', 'test/fixtures/'] },
  js.configs.recommended,
  typescript.configs.strict,
  svelte.configs.recommended,
  { languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ['**/*.svelte', '**/*.svelte.ts'], languageOptions: { parserOptions: { parser: typescript.parser } } },
  {
    files: ['src/**/*.ts', 'src/**/*.svelte'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      curly: ['error', 'multi-line'],
      'max-len': ['error', { code: 150, ignoreUrls: true }],
    },
  },
  {
    files: ['test/**', 'bench/**'],
    rules: { '@typescript-eslint/no-explicit-any': 'off', '@typescript-eslint/no-non-null-assertion': 'off' },
  },
  layer(['src/core/**'], '^node:|^electron$|^svelte|\\.\\./(main|cli|renderer|preload)/', 'core imports only core.'),
  layer(['src/main/**'], '\\.\\./(cli|renderer|preload)/', 'main imports only main and core.'),
  layer(['src/cli/**'], '^electron$|\\.\\./(renderer|preload)/', 'cli imports only main and core.'),
  layer(['src/renderer/**'], '^node:|^electron$|\\.\\./(main|cli|preload)/', 'renderer imports only core.'),
  {
    files: ['src/core/**'],
    rules: { 'no-restricted-globals': ['error', 'process', 'Buffer', 'window', 'document', 'navigator'] },
  },
);
