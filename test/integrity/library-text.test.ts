import { expect, test } from 'vitest';
import { libraryText } from '../../src/cli/text/library.ts';

test('each model of the library has a line of its own', () => {
  const models: any[] = ['one', 'two'].map((id) => ({ id, path: `/${id}.gguf`, lastCheck: null, change: null }));
  const lines = libraryText(models, { drops: 0, bytes: 0, freeable: 0 } as any).split('\n');
  expect(lines).toEqual([expect.stringMatching(/^one .*one.gguf$/), expect.stringMatching(/^two .*two.gguf$/)]);
});
