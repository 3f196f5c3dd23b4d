// The script of surface.html: the page that a command opens for the `browser` surface.
import { connect } from '../../core/api/rpc.ts';
import { textChannel } from '../../core/api/text-channel.ts';
import type { PageRunner, SurfacePage } from '../../core/harness/page-runner.ts';
import { connectWorker } from '../host/worker.ts';
import RunnerWorker from './worker.ts?worker';

// Only work in a worker can be held to a time limit.
const { describe, runInference, checkKernels } = connectWorker<PageRunner>(new RunnerWorker()).call;
const page = globalThis as unknown as SurfacePage;
connect(
  textChannel(
    (text) => page.toHost(text),
    (receive) => (page.fromHost = receive),
  ),
  { describe, runInference, checkKernels },
);
console.info('The browser surface is ready.');
