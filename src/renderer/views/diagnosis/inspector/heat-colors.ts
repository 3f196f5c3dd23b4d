import { tokenChannels } from '../../../shell/theme.svelte.ts';

/** The magnitude that gets full colour: the largest finite one in any of the grids. */
export function colorLimit(...grids: Float32Array[]): number {
  let limit = 0;
  for (const grid of grids) {
    for (const value of grid) if (Number.isFinite(value)) limit = Math.max(limit, Math.abs(value));
  }
  return limit;
}

/** One pixel a cell. Colour goes by the square root, since a few huge values would leave the rest blank. */
export function paintGrid(grid: Float32Array, columns: number, limit: number): ImageData {
  const zero = tokenChannels('--surface-sunken');
  const negative = tokenChannels('--series-1');
  const positive = tokenChannels('--series-2');
  const notFinite = tokenChannels('--text');
  const image = new ImageData(columns, grid.length / columns);
  for (let cell = 0; cell < grid.length; cell++) {
    const value = grid[cell];
    // What was not recorded stays clear, and the frame's hatching shows.
    if (Number.isNaN(value)) continue;
    const signed = value < 0 ? negative : positive;
    const full = value === Infinity ? notFinite : signed;
    const strength = value === 0 ? 0 : Math.min(1, Math.sqrt(Math.abs(value) / limit));
    for (let channel = 0; channel < 3; channel++) {
      image.data[4 * cell + channel] = zero[channel] + (full[channel] - zero[channel]) * strength;
    }
    image.data[4 * cell + 3] = 255;
  }
  return image;
}
