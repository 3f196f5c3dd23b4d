import type { PlotPoint } from './document.ts';

/** In SVG units, with y downwards. */
interface PlotLayout {
  width: number;
  height: number;
  left: number;
  right: number;
  /** A line for each power of ten that is labelled. */
  grid: { y: number; label: string }[];
  ticks: { x: number; y: number; label: string }[];
  allowancePath: string;
  /** A wrong stage is a cross and a correct one a dot, so that colour is not needed. */
  marks: { path: string; isWrong: boolean; label: string }[];
}

const SIZE = { width: 720, height: 230, left: 44, right: 712, top: 10, bottom: 204 };
/** Zero and infinite errors are drawn at these ends. */
const EXPONENTS = { least: -9, most: 2 };
const MOST_TICKS = 16;

export const PLOT_LEGEND =
  'Dots are within their tolerance, the dashed line; crosses are wrong. The numbers below are layers.';

export function layOutPlot(points: readonly PlotPoint[]): PlotLayout {
  const { width, height, left, right, top, bottom } = SIZE;
  const exponent = (value: number): number =>
    Math.min(EXPONENTS.most, Math.max(EXPONENTS.least, Math.log10(value) || 0));
  const exponents = points.flatMap(({ error, allowance }) => [exponent(error), exponent(allowance)]);
  const low = Math.floor(Math.min(...exponents));
  const high = Math.max(low + 1, Math.ceil(Math.max(...exponents)));
  const round = (value: number): number => Math.round(10 * value) / 10;
  const step = (right - left) / points.length;
  const x = (index: number): number => round(left + step * (index + 0.5));
  const y = (power: number): number => round(bottom - ((power - low) / (high - low)) * (bottom - top));

  const layerOf = (index: number): string | undefined => /^layers\.(\d+)\./.exec(points[index]?.label ?? '')?.[1];
  const starts = [...points.keys()].filter(
    (index) => layerOf(index) !== undefined && layerOf(index) !== layerOf(index - 1),
  );
  const every = Math.ceil(starts.length / MOST_TICKS);
  const radius = step < 5 ? 1.4 : 2.5;
  return {
    width,
    height,
    left,
    right,
    grid: Array.from({ length: high - low + 1 }, (_, index) => ({ y: y(low + index), label: `1e${low + index}` })),
    ticks: starts
      .filter((_, index) => index % every === 0)
      .map((index) => ({ x: x(index), y: bottom + 18, label: layerOf(index) ?? '' })),
    allowancePath: points
      .map(
        ({ allowance }, index) =>
          `${index === 0 ? `M${left} ` : 'V'}${y(exponent(allowance))}H${round(x(index) + step / 2)}`,
      )
      .join(''),
    marks: points.map(({ label, error, isWrong }, index) => {
      const shape = isWrong ? 'm-4-4l8 8m0-8l-8 8' : `m${-radius} 0a${radius} ${radius} 0 1 0 0-.01z`;
      return { path: `M${x(index)} ${y(exponent(error))}${shape}`, isWrong, label };
    }),
  };
}
