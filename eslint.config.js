import { dirname, join, relative, sep } from 'node:path';
import js from '@eslint/js';
import svelte from 'eslint-plugin-svelte';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Imports point one way, towards `core`. */
function layer(files, forbidden, message) {
  return { files, rules: { 'no-restricted-imports': ['error', { patterns: [{ regex: forbidden, message }] }] } };
}

/** What each folder of `core` may import, beside the loose files at its root. Each lists only folders above it. */
const CORE_IMPORTS = {
  compute: [],
  formats: ['compute'],
  model: ['compute', 'formats'],
  trace: ['formats', 'model'],
  runtime: ['compute', 'model', 'trace'],
  config: ['formats', 'model', 'trace', 'runtime'],
  reference: ['compute', 'formats', 'model', 'trace', 'runtime'],
  gpu: ['compute', 'formats', 'model', 'runtime', 'config', 'reference'],
  integrity: ['compute', 'formats', 'model'],
  convert: ['compute', 'formats', 'model', 'config', 'integrity'],
  importers: ['compute', 'formats', 'model', 'trace', 'reference'],
  diagnosis: ['compute', 'formats', 'model', 'trace', 'runtime', 'reference', 'importers'],
  inspection: ['trace'],
  document: [],
  ledger: ['formats', 'trace', 'diagnosis'],
  history: ['formats', 'config', 'trace', 'integrity', 'diagnosis', 'ledger'],
  harness: ['formats', 'model', 'trace', 'runtime', 'config', 'gpu', 'diagnosis'],
  drop: ['formats', 'integrity', 'importers', 'diagnosis'],
  investigation: ['compute', 'formats', 'config', 'integrity', 'diagnosis', 'document', 'ledger', 'history'],
  export: ['formats', 'integrity', 'diagnosis', 'document', 'history', 'investigation'],
  reduce: ['compute', 'formats', 'model', 'trace', 'reference', 'convert', 'diagnosis', 'document', 'investigation'],
  api: 'all',
};

/** The first folder under `src/core` in a path; '' for a loose file there, and null outside. */
function coreFolderOf(path) {
  const [first, ...rest] = relative(join(import.meta.dirname, 'src', 'core'), path).split(sep);
  if (first === '..') return null;
  return rest.length > 0 ? first : '';
}

const coreImports = {
  create(context) {
    const own = coreFolderOf(context.filename);
    const allowed = CORE_IMPORTS[own] ?? [];
    function check({ source }) {
      if (!source?.value?.startsWith('.')) return;
      const target = coreFolderOf(join(dirname(context.filename), source.value));
      if (!target || target === own || allowed === 'all' || allowed.includes(target)) return;
      context.report({ node: source, message: `core/${own} may not import core/${target}. See CORE_IMPORTS.` });
    }
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};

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
  layer(
    ['src/cli/commands/**', 'src/cli/text/**'],
    '^electron$|\\.\\./(renderer|preload|arguments)/',
    'arguments/ loads commands/, and never the reverse.',
  ),
  layer(['src/renderer/**'], '^node:|^electron$|\\.\\./(main|cli|preload)/', 'renderer imports only core.'),
  {
    files: ['src/core/**'],
    plugins: { faultline: { rules: { 'core-imports': coreImports } } },
    rules: {
      'faultline/core-imports': 'error',
      'no-restricted-syntax': [
        'error',
        {
          selector: "VariableDeclaration[kind='let'] > [id.type='ArrayPattern'][init.type='ArrayExpression']",
          message:
            'Give each its own `let`. V8 boxes a number that starts in an array, and a sum then takes three times as long.',
        },
      ],
      'no-restricted-globals': ['error', 'process', 'Buffer', 'window', 'document', 'navigator'],
    },
  },
);
