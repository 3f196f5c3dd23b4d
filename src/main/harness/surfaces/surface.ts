import type { CacheMode, SurfaceName } from '../../../core/config/request.ts';
import type { DeviceInfo } from '../../../core/gpu/device.ts';
import type { BrowserInfo } from '../../../core/harness/result.ts';
import type { Runner } from '../../../core/harness/surface.ts';
import type { LocalModel } from '../local-model.ts';

/** A runner that has an adapter, and takes models from this machine's disk. */
export interface Surface extends Runner<LocalModel> {
  name: SurfaceName;
  deviceInfo: DeviceInfo;
  browser: BrowserInfo | null;
  close(): Promise<void>;
}

/** Null leaves OPFS alone. */
export type CacheChoice = CacheMode | null;
