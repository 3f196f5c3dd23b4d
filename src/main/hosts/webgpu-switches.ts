/** Chromium offers SwiftShader only with the first; on Linux it reaches a hardware adapter only with the second. */
export const WEBGPU_SWITCHES: [name: string, value?: string][] = [['enable-unsafe-webgpu']];
if (process.platform === 'linux') WEBGPU_SWITCHES.push(['enable-features', 'Vulkan']);
