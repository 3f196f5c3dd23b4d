import type { Locator } from 'playwright-core';

/** Drags real files and folders onto an element, through Chromium's own input, so the page gets no paths. */
export async function dropOn(target: Locator, files: string[]) {
  await target.scrollIntoViewIfNeeded();
  const box = (await target.boundingBox())!;
  const session = await target.page().context().newCDPSession(target.page());
  const drag = {
    x: box.x + box.width / 2,
    y: box.y + box.height / 2,
    data: { items: [], files, dragOperationsMask: 1 },
  };
  for (const type of ['dragEnter', 'dragOver', 'drop'] as const) {
    await session.send('Input.dispatchDragEvent', { type, ...drag });
  }
  await session.detach();
}
