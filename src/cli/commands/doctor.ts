import { adapterDependency } from '../../core/runtime/dependencies.ts';
import { findDependencies } from '../../main/capture/find-dependencies.ts';
import { dataFolder } from '../../main/files/paths.ts';
import { openDawn } from '../../main/gpu/dawn.ts';
import { faultlineVersion } from '../../main/history/environment.ts';
import { EXIT, runCommand } from '../output.ts';
import { doctorText } from '../text/doctor.ts';

const GPU_REMEDY = process.versions.electron
  ? "The installed app has WebGPU only in its window. See that window's status bar."
  : "To run on a GPU, install its maker's driver; on Linux, the one for Vulkan.";

/** Always green: each dependency serves only some jobs. */
export function doctor(): Promise<void> {
  return runCommand({}, async () => {
    const [found, dawn] = await Promise.all([findDependencies(), openDawn().catch(() => null)]);
    dawn?.close();
    const dependencies = [...found, adapterDependency(dawn?.deviceInfo ?? null, GPU_REMEDY)];
    const result = { version: faultlineVersion(), dataFolder: dataFolder(), dependencies };
    return { result, exitCode: EXIT.green, text: () => doctorText(result) };
  });
}
