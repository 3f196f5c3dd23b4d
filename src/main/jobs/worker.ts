import { parentPort, workerData } from 'node:worker_threads';
import { connect } from '../../core/api/rpc.ts';
import { runBegun } from '../history/run-begun.ts';
import { JOBS } from './jobs.ts';

async function run(...args: never[]): Promise<unknown> {
  const work: (...args: never[]) => Promise<unknown> = await JOBS[workerData as keyof typeof JOBS]();
  return work(...args);
}

const connection = connect(
  { send: (message) => parentPort?.postMessage(message), listen: (receive) => parentPort?.on('message', receive) },
  { run },
);
runBegun.subscribe((begun) => void connection.call(['runBegun'], [begun]).catch(() => {}));
