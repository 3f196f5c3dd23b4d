import { FaultlineError } from '../../errors.ts';
import { formatShape } from '../../formats/shape.ts';

export interface ShapeStep {
  /** The line as written. */
  text: string;
  /** Null where the step cannot be done; nothing follows it. */
  shape: number[] | null;
  /** The arithmetic, with real numbers. */
  working: string[];
  /** Where flooring drops input, or why the step cannot be done. */
  problems: string[];
}

export const SHAPES_EXAMPLE = `input 1x3x224x224
conv out=64 kernel=7 stride=2 pad=3
pool kernel=3 stride=2
concat axis=1 with=1x32x55x55
reshape 1,96,-1`;

const MOST_STEPS = 1000;

interface ShapeOperation {
  input: number[];
  /** Words without a name are under "". */
  settings: Map<string, string>;
  earlier: readonly ShapeStep[];
  step: ShapeStep;
}

function fail(message: string): never {
  throw new FaultlineError('bad-shape', message);
}

function product(sizes: readonly number[]): number {
  const total = sizes.reduce((result, size) => result * size, 1);
  return Number.isSafeInteger(total) ? total : fail('The shape holds too many values to count exactly.');
}

function integers(text: string | undefined, name: string, least: number): number[] {
  const parts = (text ?? '').split(/[x×,\s[\]()]+/).filter(Boolean);
  const isValid = parts.length > 0 && parts.every((part) => /^-?\d{1,12}$/.test(part) && Number(part) >= least);
  return isValid ? parts.map(Number) : fail(`${name} needs whole numbers of at least ${least}, such as 3 or 3x5.`);
}

function integer(text: string, name: string, least: number): number {
  const values = integers(text, name, least);
  return values.length === 1 ? values[0] : fail(`${name} takes one number, not ${values.length}.`);
}

/** One value, or one for each spatial axis. */
function perAxis({ input, settings }: ShapeOperation, name: string, least: number, fallback?: string): number[] {
  const axes = input.length - 2;
  const values = integers(settings.get(name) ?? fallback, name, least);
  if (values.length === 1) return Array<number>(axes).fill(values[0]);
  return values.length === axes ? values : fail(`${name} has ${values.length} values, for ${axes} spatial axes.`);
}

/** The spatial sizes after a sliding window over [batch, channels, …]. */
function slide(operation: ShapeOperation, defaultStride: string | undefined): number[] {
  const { input, step } = operation;
  if (input.length < 3) fail(`It needs [batch, channels, size…], but gets ${formatShape(input)}.`);
  const [kernels, strides] = [perAxis(operation, 'kernel', 1), perAxis(operation, 'stride', 1, defaultStride)];
  const [pads, dilations] = [perAxis(operation, 'pad', 0, '0'), perAxis(operation, 'dilation', 1, '1')];
  return input.slice(2).map((size, index) => {
    const [kernel, stride, pad, dilation] = [kernels[index], strides[index], pads[index], dilations[index]];
    const room = size + 2 * pad - dilation * (kernel - 1) - 1;
    const axis = `Axis ${index + 2}`;
    if (room < 0) {
      fail(`${axis}: the window spans ${dilation * (kernel - 1) + 1}, but the padded input only ${size + 2 * pad}.`);
    }
    const output = Math.floor(room / stride + 1);
    step.working.push(
      `${axis}: floor((${size} + 2·${pad} − ${dilation}·(${kernel} − 1) − 1) / ${stride} + 1) = ${output}`,
    );
    if (room % stride !== 0) {
      const exact = Number((room / stride + 1).toFixed(3));
      step.problems.push(
        `${axis}: ${exact} is floored to ${output}; no window covers the last ${room % stride} of the padded input.`,
      );
    }
    return output;
  });
}

function convolve(operation: ShapeOperation): number[] {
  const { input, settings } = operation;
  const sizes = slide(operation, '1');
  const channels = integer(settings.get('out') ?? String(input[1]), 'out', 1);
  const groups = integer(settings.get('groups') ?? '1', 'groups', 1);
  for (const count of [input[1], channels]) {
    if (count % groups !== 0) fail(`${count} channels do not divide into ${groups} groups.`);
  }
  return [input[0], channels, ...sizes];
}

function pool(operation: ShapeOperation): number[] {
  return [...operation.input.slice(0, 2), ...slide(operation, operation.settings.get('kernel'))];
}

function reshape({ input, settings, step }: ShapeOperation): number[] {
  const wanted = integers(settings.get(''), 'reshape', -1);
  const known = wanted.filter((size) => size !== -1);
  if (known.includes(0) || wanted.length - known.length > 1) fail('A shape may hold one -1, and no 0.');
  const [total, fixed] = [product(input), product(known)];
  if (known.length === wanted.length) {
    return total === fixed
      ? wanted
      : fail(`${formatShape(input)} holds ${total} values, and ${formatShape(wanted)} holds ${fixed}.`);
  }
  if (total % fixed !== 0) fail(`${total} values do not divide by ${fixed}: ${total % fixed} are left over.`);
  step.working.push(`-1 = ${total} / ${fixed} = ${total / fixed}`);
  return wanted.map((size) => (size === -1 ? total / fixed : size));
}

/** `with` is a shape, or `@N` for the output of step N. */
function concatenate({ input, settings, earlier, step }: ShapeOperation): number[] {
  const source = settings.get('with');
  const other = source?.startsWith('@')
    ? (earlier[Number(source.slice(1)) - 1]?.shape ?? fail(`There is no earlier step ${source.slice(1)}.`))
    : integers(source, 'with', 1);
  const given = integer(settings.get('axis') ?? '1', 'axis', -input.length);
  const axis = given < 0 ? given + input.length : given;
  if (axis >= input.length) fail(`${formatShape(input)} has no axis ${given}.`);
  if (other.length !== input.length) fail(`${formatShape(input)} and ${formatShape(other)} differ in rank.`);
  const clash = input.findIndex((size, index) => index !== axis && size !== other[index]);
  if (clash >= 0) {
    fail(
      `Axis ${clash} is ${input[clash]} here and ${other[clash]} in ${formatShape(other)}; only axis ${axis} may differ.`,
    );
  }
  step.working.push(`Axis ${axis}: ${input[axis]} + ${other[axis]} = ${input[axis] + other[axis]}`);
  return input.with(axis, input[axis] + other[axis]);
}

function upsample(operation: ShapeOperation): number[] {
  if (operation.input.length < 3) fail(`It needs [batch, channels, size…], but gets ${formatShape(operation.input)}.`);
  const scales = perAxis(operation, 'scale', 1, '2');
  return operation.input.map((size, axis) => (axis < 2 ? size : size * scales[axis - 2]));
}

const WINDOW = ['kernel', 'stride', 'pad', 'dilation'];
const OPERATIONS = new Map<string, { settings: string[]; apply: (operation: ShapeOperation) => number[] }>([
  ['input', { settings: [''], apply: ({ settings }) => integers(settings.get(''), 'input', 1) }],
  ['conv', { settings: [...WINDOW, 'out', 'groups'], apply: convolve }],
  ['pool', { settings: WINDOW, apply: pool }],
  ['reshape', { settings: [''], apply: reshape }],
  ['flatten', { settings: [], apply: ({ input }) => [input[0], product(input.slice(1))] }],
  ['concat', { settings: ['axis', 'with'], apply: concatenate }],
  ['upsample', { settings: ['scale'], apply: upsample }],
]);

function applyLine(step: ShapeStep, earlier: readonly ShapeStep[]): number[] {
  const [name, ...words] = step.text.toLowerCase().replace(/, /g, ',').split(/\s+/);
  const operation = OPERATIONS.get(name) ?? fail(`"${name}" is not one of ${[...OPERATIONS.keys()].join(', ')}.`);
  const settings = new Map<string, string>();
  for (const word of words) {
    const [key, value] = word.includes('=') ? word.split('=') : ['', `${settings.get('') ?? ''} ${word}`];
    if (!operation.settings.includes(key)) {
      fail(
        `${name} does not take "${word}". It takes: ${operation.settings.map((each) => each || 'sizes').join(', ') || 'nothing'}.`,
      );
    }
    settings.set(key, value);
  }
  const input =
    earlier.at(-1)?.shape ?? (name === 'input' ? [] : fail('Start with the input, such as "input 1x3x224x224".'));
  return operation.apply({ input, settings, earlier, step });
}

/** Follows a shape through one operation a line, and stops at the first that cannot be done. */
export function followShapes(text: string): ShapeStep[] {
  const lines = text
    .split(/[\n;]/)
    .map((line) => line.replace(/#.*/, '').trim())
    .filter(Boolean);
  const steps: ShapeStep[] = [];
  for (const line of lines) {
    const step: ShapeStep = { text: line, shape: null, working: [], problems: [] };
    try {
      step.shape = steps.length < MOST_STEPS ? applyLine(step, steps) : fail(`The limit is ${MOST_STEPS} steps.`);
    } catch (error) {
      if (!(error instanceof FaultlineError)) throw error;
      step.problems.push(error.message);
    }
    steps.push(step);
    if (!step.shape) break;
  }
  return steps;
}
