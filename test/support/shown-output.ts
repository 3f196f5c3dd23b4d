// A `text` block that follows an `sh` block is what the last command there prints. Where it ends in a line of "…",
// it is the first paragraphs of that.

const CUT = '…';
const FIGURE = /(?<![\w.])(\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?%?)(?!\w)/;
/** Errors and tolerances below this are rounding, which differs between processors. */
const ROUNDING = 1e-3;
const LARGEST_RATIO = 1.5;

const paragraphsOf = (text: string) => text.trim().split('\n\n');

/** As much of `printed` as `shown` shows. */
export function cutLike(shown: string, printed: string) {
  const paragraphs = paragraphsOf(shown);
  if (paragraphs.at(-1) !== CUT) return `${printed.trim()}\n`;
  return `${[...paragraphsOf(printed).slice(0, paragraphs.length - 1), CUT].join('\n\n')}\n`;
}

function figuresAgree(...figures: [string, string]) {
  const values = figures.map((text) => parseFloat(text.replaceAll(',', '')) / (text.endsWith('%') ? 100 : 1));
  const [least, most] = values.sort((a, b) => a - b);
  const isMeasured = figures.some((text) => /[.e%]/.test(text));
  return isMeasured ? most < ROUNDING || most <= least * LARGEST_RATIO : least === most;
}

/** Words and whole numbers must be equal, and measured figures near. Lines may break elsewhere. */
export function readsAlike(shown: string, printed: string) {
  // The figures land at the odd indexes.
  const [first, second] = [shown, printed].map((text) => text.trim().replace(/\s+/g, ' ').split(FIGURE));
  return (
    first.length === second.length &&
    first.every((part, index) => (index % 2 === 1 ? figuresAgree(part, second[index]) : part === second[index]))
  );
}
