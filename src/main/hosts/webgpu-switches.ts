type Switch = [name: string, value?: string];

/**
 * Chromium ignores a page's `powerPreference` on Windows, where a laptop would then run models on its integrated GPU.
 * The first spelling is the one that Electron documents, and the second Chromium's own.
 */
const HIGH_PERFORMANCE_GPU: Switch[] = [['force_high_performance_gpu'], ['force-high-performance-gpu']];

/**
 * Chromium offers SwiftShader only with the first switch, and on Linux most hardware adapters only with Vulkan.
 * A Wayland window cannot be drawn with Vulkan on: it stays blank, or never appears.
 */
export function webgpuSwitches({ hasWindow }: { hasWindow: boolean }): Switch[] {
  const switches: Switch[] = [['enable-unsafe-webgpu'], ...HIGH_PERFORMANCE_GPU];
  if (process.platform === 'linux' && !(hasWindow && isOnWayland())) switches.push(['enable-features', 'Vulkan']);
  return switches;
}

/** As Chromium decides it: the session's type, unless only Wayland can be reached. */
function isOnWayland(): boolean {
  const { XDG_SESSION_TYPE, WAYLAND_DISPLAY, DISPLAY } = process.env;
  return XDG_SESSION_TYPE === 'wayland' || Boolean(WAYLAND_DISPLAY && !DISPLAY);
}
