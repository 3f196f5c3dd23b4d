// Redraws resources/icon.png from the workbench's SVG. electron-builder makes each system's icons from that.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot, resourcePath } from '../src/main/files/paths.ts';
import { launchChromium } from '../src/main/hosts/chromium.ts';

const SIZE = 1024;
/** macOS draws its own icons with this much room around them. */
const MARGIN = 96;

const svg = readFileSync(join(packageRoot(), 'src', 'renderer', 'shell', 'icon.svg'), 'utf8');
const { context } = await launchChromium();
const [page] = context.pages();
await page.setViewportSize({ width: SIZE, height: SIZE });
await page.setContent(`<body style="margin: ${MARGIN}px; line-height: 0">${svg}</body>`);
await page.screenshot({ path: resourcePath('icon.png'), omitBackground: true });
await context.close();
