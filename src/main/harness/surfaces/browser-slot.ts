import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { FaultlineError } from '../../../core/errors.ts';
import { dataFolder } from '../../files/paths.ts';
import { startLoopbackHost, type LoopbackHost } from '../../hosts/loopback.ts';

/** Below the ports that systems hand out at random, and above those that browsers refuse. */
const PORTS = { first: 20_000, count: 12_000 };
const MAX_SLOTS = 32;

/**
 * OPFS belongs to an origin and a profile, so a data folder always starts from the same port, and each port has its own
 * profile. Holding the port is also the lock on that profile: the system frees it however the process ends, and a
 * command that runs at the same time takes the next one.
 */
export async function takeBrowserSlot(channel: string): Promise<{ host: LoopbackHost; profileFolder: string }> {
  const start = createHash('sha256').update(dataFolder()).digest().readUInt32BE();
  for (let slot = 0; slot < MAX_SLOTS; slot++) {
    try {
      const host = await startLoopbackHost(PORTS.first + ((start + slot) % PORTS.count));
      return { host, profileFolder: join(dataFolder(), 'browser', `${channel}-${slot}`) };
    } catch (error) {
      // Windows reserves ranges of ports, which gives the second.
      if (!['port-in-use', 'cannot-listen'].includes((error as FaultlineError).code)) throw error;
    }
  }
  const message = `None of the browser surface's ${MAX_SLOTS} ports on 127.0.0.1 is free. Wait for other runs to end.`;
  throw new FaultlineError('port-in-use', message);
}
