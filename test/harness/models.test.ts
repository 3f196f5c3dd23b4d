import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findModel } from '../../src/main/harness/local-model.ts';
import { previewConfig } from '../../src/main/harness/preview.ts';
import { fixture, modelPath, temporaryFolder } from '../support/fixtures.ts';
import { useFreshHome } from '../support/harness.ts';

useFreshHome();

test("a model's own sampling lies between the defaults and the patch", async () => {
  const modelId = temporaryFolder();
  cpSync(modelPath('llama'), modelId, { recursive: true });
  writeFileSync(
    join(modelId, 'generation_config.json'),
    '{"do_sample": true, "temperature": 0.7, "top_k": 20, "top_p": 7}',
  );
  const runtimeConfig = { inference: { sampling: { topK: 5 } } };
  const { config, origins, profileConfig, warnings } = await previewConfig({
    command: 'debug',
    config: { request: { modelId } },
    runtimeConfig,
  });
  expect(config.inference.sampling).toMatchObject({ temperature: 0.7, topK: 5, topP: 1 });
  expect(profileConfig.inference.sampling.topK).toBe(20);
  expect(origins.find(({ path }) => path.endsWith('topK'))!.overrode.map(({ source }) => source)).toEqual([
    'default',
    'model',
  ]);
  expect(warnings).toEqual([expect.stringContaining('topP (7)')]);
});

test('a model at a URL is copied once, and again only where its ETag changes', async () => {
  const sent: string[] = [];
  const server = createServer(({ url, headers }, response) => {
    const path = fixture('models', url!);
    if (!existsSync(path)) return void response.writeHead(404).end();
    if (headers['if-none-match'] === '"1"') return void response.writeHead(304).end();
    sent.push(url!);
    response.writeHead(200, { etag: '"1"' }).end(readFileSync(path));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const { artifact } = await findModel(`${origin}/qwen2`, {});
  expect([artifact.name, artifact.shards.length, artifact.findings]).toEqual(['qwen2', 3, []]);
  sent.length = 0;
  await findModel(`${origin}/qwen2/`, {});
  expect(sent).toEqual([]);
  for (const path of ['none/', '100%.gguf']) {
    await expect(findModel(`${origin}/${path}`, {})).rejects.toMatchObject({ code: 'not-found' });
  }
});
