// Real servers, each on a port of its own on this machine.
import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** Runs `work` once the program answers at /v1/models, and then ends the program. */
export async function withServer<Result>(
  command: (port: number) => [program: string, args: string[], options?: SpawnOptions],
  work: (url: string) => Promise<Result>,
) {
  const port = await freePort();
  const [program, args, options] = command(port);
  const child = spawn(program, args, { stdio: 'ignore', ...options });
  const closed = once(child, 'close');
  const url = `http://127.0.0.1:${port}`;
  try {
    while (!(await fetch(`${url}/v1/models`).catch(() => null))?.ok) {
      if (child.exitCode !== null) throw new Error(`${program} ${args.join(' ')} ended before it served.`);
      await Promise.race([sleep(100), closed]);
    }
    return await work(url);
  } finally {
    child.kill();
    await closed;
  }
}

export function withLlamaServer<Result>(file: string, flags: string[], work: (url: string) => Promise<Result>) {
  const program = join(process.env.FAULTLINE_LLAMA_CPP ?? '', 'llama-server');
  const fixed = ['-m', file, '-t', '1', '-c', '4096', '--host', '127.0.0.1'];
  return withServer((port) => [program, [...fixed, '--port', String(port), ...flags]], work);
}
