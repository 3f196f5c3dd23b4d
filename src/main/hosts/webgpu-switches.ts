type Switch = [name: string, value?: string];

/**
 * Chromium offers SwiftShader only with the first switch, and on Linux most hardware adapters only with Vulkan.
 * A Wayland window cannot be drawn with Vulkan on: it stays blank, or never appears.
 */
export function webgpuSwitches({ hasWindow }: { hasWindow: boolean }): Switch[] {
  const switches: Switch[] = [['enable-unsafe-webgpu']];
  if (process.platform === 'linux' && !(hasWindow && isOnWayland())) switches.push(['enable-features', 'Vulkan']);
  return switches;
}

/** As Chromium decides it: the session's type, unless only Wayland can be reached. */
function isOnWayland(): boolean {
  const { XDG_SESSION_TYPE, WAYLAND_DISPLAY, DISPLAY } = process.env;
  return XDG_SESSION_TYPE === 'wayland' || Boolean(WAYLAND_DISPLAY && !DISPLAY);
}
