import { createHash, randomBytes } from 'node:crypto';
import { expect, test } from 'vitest';
import { memoryFolder } from '../../src/core/formats/byte-source.ts';
import { cacheFolder } from '../../src/core/harness/model-cache.ts';

const CHUNK = 100;

/** As much of OPFS as the cache uses, over a map that a test can damage. */
function fakeStore(quota = Infinity) {
  const files = new Map<string, Uint8Array<ArrayBuffer>>();
  const handle: any = {
    keys: () => [...files.keys()],
    removeEntry: async (name: string) => files.delete(name),
    async getFileHandle(name: string, { create = false } = {}) {
      if (!create && !files.has(name)) throw new DOMException('', 'NotFoundError');
      const write = async (bytes: Uint8Array) => {
        if (files.size >= quota) throw new DOMException('', 'QuotaExceededError');
        files.set(name, Uint8Array.from(bytes));
      };
      return {
        getFile: async () => new File([files.get(name)!], name),
        createWritable: async () => ({ write, close() {} }),
      };
    },
  };
  return { files, handle };
}

async function load(store: ReturnType<typeof fakeStore>, bytes: Uint8Array, served = bytes) {
  const chunks = [0, 1, 2].map((index) =>
    createHash('sha256')
      .update(bytes.subarray(index * CHUNK, (index + 1) * CHUNK))
      .digest('hex'),
  );
  const files = [{ name: 'weights', size: bytes.length, chunkBytes: CHUNK, chunks }];
  const remote = memoryFolder('model', new Map([['weights', served]]));
  const { folder, report } = await cacheFolder(store.handle, remote, { mode: 'warm', files }, {});
  expect([...(await (await folder.open('weights'))!.read(50, 200))]).toEqual([...bytes.subarray(50)]);
  return report;
}

test('a changed model, a half-written chunk and a damaged one are all fetched again', async () => {
  const [store, bytes] = [fakeStore(), randomBytes(250)];
  expect(await load(store, bytes)).toMatchObject({ state: 'cold', fetchedBytes: 250 });
  expect(await load(store, bytes)).toMatchObject({ state: 'warm', fetchedBytes: 0 });

  const [[first, firstBytes], [, secondBytes]] = store.files;
  store.files.set(first, firstBytes.slice(0, 40));
  secondBytes[7] ^= 1;
  expect(await load(store, bytes)).toMatchObject({ state: 'partial', fetchedBytes: 200, reusedBytes: 50 });

  bytes[249] ^= 1;
  expect(await load(store, bytes)).toMatchObject({ state: 'partial', fetchedBytes: 50 });
});

test('a file that changes after it was hashed is not stored', async () => {
  const store = fakeStore();
  await expect(load(store, randomBytes(250), randomBytes(250))).rejects.toMatchObject({ code: 'file-changed' });
  expect(store.files.size).toBe(0);
});

test('a full store drops other models, and what still does not fit is read from the host', async () => {
  const store = fakeStore(3);
  await load(store, randomBytes(250));
  expect(await load(store, randomBytes(250))).toMatchObject({ unstoredBytes: 0 });
  expect(await load(fakeStore(2), randomBytes(250))).toMatchObject({ unstoredBytes: 50 });
});
