// The script of surface.html: the page that a command opens for the `browser` surface.
import { connect } from '../../core/api/rpc.ts';
import { textChannel } from '../../core/api/text-channel.ts';
import type { SurfacePage } from '../../core/harness/page-runner.ts';
import { pageRunner } from './runner.ts';

const page = globalThis as unknown as SurfacePage;
connect(
  textChannel(
    (text) => page.toHost(text),
    (receive) => (page.fromHost = receive),
  ),
  pageRunner,
);
console.info('The browser surface is ready.');
